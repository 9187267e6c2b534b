"""The report's charts. Colours are Okabe and Ito's, and every series also has a marker or line style of its own."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from recaudit.checks.finding import Finding
from recaudit.progress import printable
from recaudit.report.blocks import Chart
from recaudit.runs.verdict import RunBudget
from recaudit.studies.summaries import BandGain

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P")
_GREY = "#555555"


class Dot(NamedTuple):
    row: str
    series: str
    value: float
    interval: tuple[float, float] | None


def _label(text: str, width: int = 34) -> str:
    return textwrap.shorten(printable(text), 200) if len(text) <= width else printable(text)[: width - 1] + "…"


def _style(position: int) -> dict[str, str]:
    return {"color": _COLOURS[position % len(_COLOURS)], "marker": _MARKERS[position % len(_MARKERS)]}


def _legend(axes: Any, columns: int = 3) -> None:
    axes.figure.legend(loc="outside upper center", ncols=columns, fontsize=9, columnspacing=1, handletextpad=0.4)


def alignment(finding: Finding) -> Chart:
    items, entities = zip(*finding.data["points"], strict=True)

    def draw(axes: Any) -> None:
        axes.plot(
            [0, max(items)],
            [0, max(items)],
            color=_GREY,
            linestyle="--",
            linewidth=1,
            label="where items must lie",
            zorder=3,
        )
        axes.plot(
            items, entities, ".", markersize=3, color=_COLOURS[finding.status == "fail"], label="items, joined by name"
        )
        axes.set(xlabel="item number", ylabel="entity number")
        _legend(axes)

    return Chart(f"{finding.bundle}: {finding.message}. {len(items):,} evenly spaced items are drawn.", draw)


def curves(title: str, runs: Sequence[RunBudget]) -> Chart:
    def draw(axes: Any) -> None:
        named = set()
        for run in runs:
            short = run.verdict != "converged"
            line = {
                "color": _COLOURS[short],
                "linestyle": "--" if short else "-",
                "linewidth": 1.2,
                "zorder": 2 + short / 2,
            }
            axes.plot(*zip(*run.curve, strict=True), **line, label=None if run.verdict in named else run.verdict)
            named.add(run.verdict)
        best = [(run.best_epoch, run.best_value) for run in runs if run.best_value is not None]
        if best:
            axes.plot(*zip(*best, strict=True), "o", color="black", markersize=4, label="best epoch", zorder=3)
        last = max(run.last_epoch or 0 for run in runs)
        for position, cap in enumerate(sorted({run.epoch_cap - 1 + run.first_epoch for run in runs if run.epoch_cap})):
            if cap <= 5 * (last + 1):  # a far cap would flatten the curves
                axes.axvline(cap, color=_GREY, linestyle=":", label=None if position else "epoch cap")
        on_test = any(flag.kind == "selected-on-test" for flag in runs[0].flags)
        axes.set(xlabel="epoch", ylabel=f"{'test' if on_test else 'validation'} {_label(runs[0].metric or 'score')}")
        axes.xaxis.get_major_locator().set_params(integer=True)
        _legend(axes, 4)

    caps = sorted({run.epoch_cap for run in runs if run.epoch_cap})
    return Chart(
        f"{title}: {len(runs)} run{'s' * (len(runs) > 1)}, cap {' and '.join(map(str, caps)) or 'unknown'}.", draw
    )


def dots(caption: str, axis: str, points: Sequence[Dot], line: tuple[str, float] | None = None) -> Chart:
    rows, series = list(dict.fromkeys(dot.row for dot in points)), list(dict.fromkeys(dot.series for dot in points))
    crowded = len(points) > len(rows)

    def draw(axes: Any) -> None:
        for position, name in enumerate(series):
            own, lift = (
                [dot for dot in points if dot.series == name],
                (position - (len(series) - 1) / 2) * 0.22 * crowded,
            )
            heights, style = [rows.index(dot.row) + lift for dot in own], _style(position)
            for dot, height in zip(own, heights, strict=True):
                axes.plot(dot.interval or [], [height] * len(dot.interval or ()), color=style["color"], linewidth=1.2)
            axes.plot([dot.value for dot in own], heights, linestyle="", markersize=5, label=name, **style)
        if line is not None:
            axes.axvline(line[1], color=_GREY, linestyle="--", linewidth=1, label=_label(line[0]))
        axes.set_yticks(range(len(rows)), [_label(row) for row in rows])
        axes.set(xlabel=axis, ylabel="model", ylim=(len(rows) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=5)
        _legend(axes)

    return Chart(caption, draw, 1.2 + len(rows) * (0.5 if crowded else 0.27))


def band_gains(graph: str, gains: Sequence[BandGain]) -> Chart:
    def draw(axes: Any) -> None:
        for position, model in enumerate(dict.fromkeys(gain.model for gain in gains)):
            own = [gain for gain in gains if gain.model == model]
            axes.plot(
                [gain.band for gain in own], [gain.after - gain.before for gain in own], label=model, **_style(position)
            )
        axes.axhline(0, color=_GREY, linewidth=1)
        axes.set(xlabel="the item's training interactions", ylabel="gain in hit rate at 10")
        _legend(axes)

    what = "repaired minus shipped" if gains[0].against == "shipped" else "the graph minus its shuffled control"
    return Chart(f"{graph}: {what}, by item popularity. Means over seeds, with no test of significance.", draw)
