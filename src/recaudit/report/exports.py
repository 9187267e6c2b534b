"""Tables as Markdown, LaTeX and CSV, with names from the data kept as text in each."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence

import polars as pl

from recaudit.progress import printable
from recaudit.report.blocks import Cell, Number, Table

_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}"},
    **{">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "–": "--", "…": r"\ldots{}"},
    **{"λ": r"$\lambda$", "±": r"$\pm$", "×": r"$\times$", "→": r"$\rightarrow$"},
}
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_PLAIN_NUMBER = r"^[+-]?[\d.,]+%?( to [+-]?[\d.]+)?$"


def _one_line(cell: Cell) -> str:
    return " ".join(printable(str(cell)).split())


def markdown(table: Table) -> str:
    def escaped(cell: Cell) -> str:
        return re.sub(r"([\\`*_\[\]<>|~&$])", r"\\\1", _one_line(cell))

    rows = [
        map(escaped, table.columns),
        ("---:" if numeric else "---" for numeric in table.numeric),
        *(map(escaped, row) for row in table.rows),
    ]
    body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(filter(None, (f"**{escaped(table.title)}**", body, escaped(table.note)))) + "\n"


def latex(table: Table) -> str:
    """Needs the booktabs package."""

    def escaped(cell: Cell) -> str:
        return "".join(_LATEX.get(character, character) for character in _one_line(cell))

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in (table.columns, *table.rows))
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    caption = escaped(f"{table.title}. {table.note}")
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
    ]
    return "\n".join([*lines, *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def comma_separated(table: Table) -> str:
    """Numbers at full precision. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def value(cell: Cell) -> object:
        if isinstance(cell, Number):
            return cell.value
        return "'" + cell if re.search(_FORMULA, cell) and not re.match(_PLAIN_NUMBER, cell) else cell

    out = io.StringIO()
    csv.writer(out).writerows([value(cell) for cell in row] for row in (table.columns, *table.rows))
    return out.getvalue()


def frame_csv(frame: pl.DataFrame) -> str:
    text = pl.col(pl.String)
    return frame.with_columns(text.str.replace(f"({_FORMULA})", "'$1")).write_csv()


EXPORTERS: Mapping[str, Callable[[Table], str]] = {"md": markdown, "tex": latex, "csv": comma_separated}


def table_files(tables: Sequence[Table]) -> dict[str, str]:
    files: dict[str, str] = {}
    for position, table in enumerate(tables):
        earlier = sum(other.name == table.name for other in tables[:position])
        if table.rows:
            files |= {
                f"{table.name}{f'-{earlier + 1}' * bool(earlier)}.{suffix}": export(table)
                for suffix, export in EXPORTERS.items()
            }
    return files
