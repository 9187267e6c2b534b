"""Which part of the text does the work, and whether embeddings beat TF-IDF on the same text."""

from collections.abc import Mapping
from dataclasses import replace

from recaudit.data.dataset import IDENTIFIER_FIELDS, Dataset
from recaudit.errors import RefusedError
from recaudit.evaluation.results import Comparison, Result, Scored, compare
from recaudit.features.groups import GroupSimilarity, group_similarity, publishers
from recaudit.features.text import text_vectors
from recaudit.models.linear.catalogue import missing_side_data
from recaudit.models.linear.selection import Options, select
from recaudit.progress import Progress
from recaudit.storage import Record

ALONE, ALL_TEXT = "EASE alone", "all text"


class TextStudy(Record):
    rows: tuple[Result, ...]  # `model` names the text that was used
    comparisons: tuple[Comparison, ...]
    similarity: GroupSimilarity | None = None


def _field_sets(fields: list[str]) -> dict[str, list[str]]:
    identifier = [name for name in fields if name in IDENTIFIER_FIELDS]
    sets = {f"identifier only ({', '.join(identifier)})": identifier} if identifier and identifier != fields else {}
    sets |= {f"{name} only": [name] for name in fields if [name] not in (identifier, fields)}
    return {**sets, ALL_TEXT: fields}


def grouped_similarity(dataset: Dataset, group: str | None, seed: int) -> GroupSimilarity | None:
    if (text := dataset.text) is None:
        return None
    if group is not None and group.lower() not in text:
        raise RefusedError(f"there is no text column {group!r} to group by; choose from {', '.join(text.columns)}")
    column = group.lower() if group else "publisher"
    groups = text[column] if column in text else publishers(dataset.item_keys)
    return None if groups is None else group_similarity(text_vectors(text), groups, column, seed)


def run_text_study(
    dataset: Dataset,
    options: Options,
    known: Mapping[str, Scored],
    embeddings: bool,
    group: str | None,
    progress: Progress,
) -> TextStudy:
    """`known` holds results by model name, which are not fitted again."""
    if (text := dataset.text) is None:
        raise RefusedError(str(missing_side_data("ease-text", dataset)))
    similarity = grouped_similarity(dataset, group, seed=0)

    def row(label: str, model: str, fields: list[str]) -> Scored:
        if model in known and fields == text.columns:
            return replace(known[model], result=known[model].result.model_copy(update={"model": label}))
        return select(model, replace(dataset, text=text.select(fields)), options, progress, label)[0]

    rows, pairs = [row(ALONE, "ease", text.columns)], []
    for label, fields in _field_sets(text.columns).items():
        rows.append(row(label, "ease-text", fields))
        pairs.append((rows[-1], rows[0]))
        if embeddings and label.startswith(("identifier", ALL_TEXT)):
            rows.append(row(f"{label}, embedded", "ease-embeddings", fields))
            pairs += [(rows[-1], rows[0]), (rows[-1], rows[-2])]
    return TextStudy(
        rows=tuple(scored.result for scored in rows),
        comparisons=tuple(compare(pairs, options.metric)),
        similarity=similarity,
    )
