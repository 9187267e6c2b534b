"""Blocks as HTML, with charts as inline SVG. A page loads nothing and runs nothing."""

import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from recaudit.progress import printable
from recaudit.report.blocks import Block, Chart

_CHART_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none", "text.parse_math": False, "text.usetex": False, "font.size": 10, "axes.spines.top": False,
    "axes.spines.right": False, "legend.frameon": False, "font.sans-serif": ["DejaVu Sans", "Verdana", "sans-serif"],
}  # fmt: skip


def _svg(chart: Chart) -> Markup:
    import matplotlib
    from matplotlib.figure import Figure

    out = io.StringIO()
    with matplotlib.rc_context({**_CHART_STYLE, "svg.hashsalt": chart.caption}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text with its own fonts
        figure = Figure(figsize=(5.6, chart.height), layout="constrained")
        chart.draw(figure.add_subplot())
        figure.savefig(out, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    drawing = out.getvalue()
    drawing = re.sub(r"<style.*?</style>", "", drawing[drawing.index("<svg") :], flags=re.DOTALL)
    return Markup(
        re.sub(
            r' id="(figure|axes|patch|line2d|text|xtick|ytick|legend|matplotlib\.axis|\w+Collection)_\d+"', "", drawing
        )
    )  # Matplotlib escapes text


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("recaudit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters |= {"svg": _svg, "kind": lambda block: type(block).__name__}
    return environment.get_template(template).render(**values)


def page(title: str, blocks: Sequence[Block]) -> str:
    return _render("page.html", title=title, blocks=blocks)


def fragment(blocks: Sequence[Block]) -> str:
    return _render("fragment.html", blocks=blocks)
