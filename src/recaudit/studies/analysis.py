"""From runs to conclusions. Settings are chosen on validation; test figures are only compared."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import stdtrit

from recaudit.data.arrays import Array
from recaudit.evaluation.significance import LEVEL
from recaudit.runs.record import RunRecord
from recaudit.storage import Record
from recaudit.studies.store import Outcome
from recaudit.studies.summaries import BandGain, CapEffect, Cell, Contrast, Orderings, Reversal

Place: TypeAlias = tuple[str, str | None]  # method and graph
Scores: TypeAlias = Mapping[Place, Mapping[int, float]]  # test values by seed


class Analysis(Record):
    cells: tuple[Cell, ...] = ()
    gains: tuple[Contrast, ...] = ()
    against_baseline: tuple[Contrast, ...] = ()
    orderings: tuple[Orderings, ...] = ()
    by_popularity: tuple[BandGain, ...] = ()
    cap_effect: CapEffect | None = None


def _interval(by_seed: Array, by_user: Array | None) -> tuple[float, float] | None:
    """Student's t on both variances, with Satterthwaite's degrees of freedom."""
    parts = [
        (values.var(ddof=1) / len(values), len(values) - 1)
        for values in (by_seed, by_user)
        if values is not None and len(values) > 1
    ]
    if not parts:
        return None
    total, mean = sum(variance for variance, _ in parts), float(by_seed.mean())
    freedom = total**2 / sum(variance**2 / degrees for variance, degrees in parts) if total > 1e-30 else 1
    half = float(stdtrit(freedom, 1 - LEVEL / 2) * np.sqrt(total))
    return mean - half, mean + half


@dataclass(frozen=True, eq=False)
class _Runs:
    """A cell's runs, by seed."""

    outcomes: dict[int, Outcome]
    metric: str

    @property
    def first(self) -> RunRecord:
        return next(iter(self.outcomes.values())).record

    @property
    def closed_form(self) -> bool:
        return self.first.stopped == "closed form"

    @property
    def scores(self) -> dict[int, float]:
        return {seed: outcome.record.test[self.metric] for seed, outcome in self.outcomes.items()}

    def validation(self, metric: str | None = None) -> float:
        return float(
            np.mean(
                [
                    o.record.valid[metric or str(o.record.params.get("metric", self.metric))]
                    for o in self.outcomes.values()
                ]
            )
        )

    def values(self, seeds: Sequence[int]) -> tuple[Array, Array | None]:
        """By seed, and by user averaged over seeds. A closed form is the same on every seed."""
        chosen = [self.outcomes[self.first.seed if self.closed_form else seed] for seed in seeds]
        users = (
            np.mean([o.users[self.metric] for o in chosen], axis=0)
            if all(self.metric in o.users for o in chosen)
            else None
        )
        return np.array([o.record.test[self.metric] for o in chosen]), users

    def cell(self, cap: int) -> Cell:
        record, (values, users) = self.first, self.values(list(self.outcomes))
        return Cell(
            model=record.model,
            graph=record.graph,
            variant=record.variant,
            epoch_cap=cap,
            params=record.params,
            seeds=tuple(self.outcomes),
            values=tuple(values),
            valid=self.validation(self.metric),
            mean=float(values.mean()),
            spread=float(values.std(ddof=1)) if len(values) > 1 else None,
            closed_form=self.closed_form,
            interval=_interval(values, users) if len(values) > 1 or self.closed_form else None,
            truncated=sum(outcome.record.stopped == "cap" for outcome in self.outcomes.values()),
        )


def _identity(record: RunRecord) -> tuple[str, str | None, str, str, int]:
    return record.model, record.graph, record.variant, repr(sorted(record.params.items())), record.seed


def _cells(outcomes: Sequence[Outcome], cap: int, metric: str) -> dict[tuple[str, str | None, str], _Runs]:
    usable = (outcome for outcome in outcomes if outcome.record.test and (outcome.record.epoch_cap or 0) <= cap)
    order = {_identity(outcome.record): outcome for outcome in usable}  # an extension follows its run and replaces it
    points: dict[tuple[str, str | None, str], dict[str, dict[int, Outcome]]] = defaultdict(lambda: defaultdict(dict))
    for (model, graph, variant, params, seed), outcome in order.items():
        points[model, graph, variant][params][seed] = outcome
    # A point that lost a seed to divergence would otherwise be judged on its luckier runs.
    return {
        key: max(
            (_Runs(runs, metric) for runs in grid.values()), key=lambda runs: (len(runs.outcomes), runs.validation())
        )
        for key, grid in points.items()
    }


def _contrast(ours: _Runs, theirs: _Runs, cap: int) -> Iterator[Contrast]:
    seeds = [seed for seed in ours.outcomes if theirs.closed_form or seed in theirs.outcomes]
    if not seeds:
        return
    (values, users), (others, other_users) = ours.values(seeds), theirs.values(seeds)
    gaps = values - others
    interval = (
        _interval(gaps, None if users is None or other_users is None else users - other_users)
        if len(seeds) > 1
        else None
    )
    yield Contrast(
        model=ours.first.model,
        graph=ours.first.graph,
        epoch_cap=cap,
        of=ours.first.variant,
        against=theirs.first.model if theirs.closed_form else theirs.first.variant,
        difference=float(gaps.mean()),
        relative=float(gaps.mean() / others.mean()) if others.mean() else None,
        interval=interval,
        seeds=len(seeds),
        seeds_agreeing=int((gaps * gaps.mean() > 0).sum()),
        verdict="one seed cannot tell"
        if interval is None
        else "better"
        if interval[0] > 0
        else "worse"
        if interval[1] < 0
        else "within noise",
    )


def place_name(model: str, graph: str | None) -> str:
    return model if graph is None else f"{model} on {graph}"


def count_reversals(
    change: Literal["repair", "longer budget"], cap: int, before: Scores, after: Scores, changed: set[Place]
) -> Orderings:
    """An ordering is one method on two graphs, or two methods on one graph. It counts if the change touched either."""
    compared, chance, reversals = 0, 0.0, []
    for one, other in combinations([place for place in before if place in after], 2):
        seeds = [
            seed
            for seed in before[one]
            if all(seed in scores[place] for scores in (before, after) for place in (one, other))
        ]
        if (one[0] != other[0] and one[1] != other[1]) or not {one, other} & changed or not seeds:
            continue
        was, now = (np.array([scores[one][seed] - scores[other][seed] for seed in seeds]) for scores in (before, after))
        compared, chance = compared + 1, chance + 0.5 ** len(seeds)
        if (was * now < 0).all():
            sign = 1 if was.mean() >= 0 else -1
            first, second = (place_name(*place) for place in (one, other)[::sign])
            reversals.append(
                Reversal(first=first, second=second, before=sign * float(was.mean()), after=sign * float(now.mean()))
            )
    return Orderings(change=change, epoch_cap=cap, compared=compared, reversed=tuple(reversals), by_chance=chance)


def _world(cells: Mapping[tuple[str, str | None, str], _Runs], *variants: str) -> dict[Place, dict[int, float]]:
    """The neural cells of these variants; a later variant replaces an earlier."""
    return {
        (m, g): runs.scores
        for variant in variants
        for (m, g, v), runs in cells.items()
        if v == variant and not runs.closed_form
    }


def _band_gains(after: _Runs, before: _Runs, cap: int) -> Iterator[BandGain]:
    for at, band in enumerate(after.first.by_popularity):
        rates = [
            float(np.mean([o.record.by_popularity[at].hit_rate for o in runs.outcomes.values()]))
            for runs in (before, after)
        ]
        yield BandGain(
            model=after.first.model,
            graph=str(after.first.graph),
            epoch_cap=cap,
            band=band.name,
            share=band.share,
            against=before.first.variant,
            before=rates[0],
            after=rates[1],
        )


def _cap_effect(outcomes: Sequence[Outcome], cap: int, metric: str) -> CapEffect:
    records = [outcome.record for outcome in outcomes if outcome.record.epoch_cap is not None]
    first = {_identity(record): record for record in records if record.epoch_cap == cap}
    extended = [(first[_identity(record)], record) for record in records if record.epoch_cap != cap and record.test]
    better = [later.best_epoch or 0 for earlier, later in extended if later.best_epoch != earlier.best_epoch]
    truncated = sum(record.stopped == "cap" for record in first.values())
    return CapEffect(
        runs=len(first),
        truncated=truncated,
        extended=len(extended),
        improved=len(better),
        still_truncated=truncated - sum(later.stopped != "cap" for _, later in extended),
        best_epochs=(min(better), max(better)) if better else None,
        mean_change=float(np.mean([later.test[metric] - earlier.test[metric] for earlier, later in extended]))
        if extended
        else None,
        failed=sum(record.stopped == "failed" for record in records),
        diverged=sum(record.stopped == "diverged" for record in records),
    )


def analyse(outcomes: Sequence[Outcome], caps: Sequence[int], metric: str) -> Analysis:
    effect = _cap_effect(outcomes, caps[0], metric)
    budgets = {cap: _cells(outcomes, cap, metric) for cap in (caps if effect.extended else caps[:1])}
    gains: list[Contrast] = []
    baseline: list[Contrast] = []
    bands: list[BandGain] = []
    orderings = []
    for cap, cells in budgets.items():
        simple = max((runs for runs in cells.values() if runs.closed_form), key=_Runs.validation, default=None)
        for (model, graph, variant), runs in cells.items():
            others = {"repaired": ("shipped", "control"), "shipped": ("control",)}.get(variant, ())
            rivals = [cells[model, graph, other] for other in others if (model, graph, other) in cells]
            gains += [contrast for rival in rivals for contrast in _contrast(runs, rival, cap)]
            if rivals and (variant == "repaired" or (model, graph, "repaired") not in cells):
                bands += _band_gains(runs, rivals[0], cap)
            if simple is not None and not runs.closed_form and variant != "control":
                baseline += _contrast(runs, simple, cap)
        if repaired := set(_world(cells, "repaired")):
            orderings.append(
                count_reversals("repair", cap, _world(cells, "shipped"), _world(cells, "shipped", "repaired"), repaired)
            )
    if effect.extended:
        short, long = (_world(budgets[cap], "reference", "repaired", "shipped") for cap in caps)
        orderings.append(
            count_reversals(
                "longer budget", caps[-1], short, long, {place for place in short if short[place] != long[place]}
            )
        )
    return Analysis(
        cells=tuple(runs.cell(cap) for cap, cells in budgets.items() for runs in cells.values()),
        gains=tuple(gains),
        against_baseline=tuple(baseline),
        orderings=tuple(orderings),
        by_popularity=tuple(bands),
        cap_effect=effect if effect.runs else None,
    )
