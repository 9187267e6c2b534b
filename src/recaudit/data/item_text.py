"""What describes the items in words: their fields, their names and their types."""

import polars as pl

from recaudit.data.ids import without_type
from recaudit.data.joins import gather, text_rows
from recaudit.data.release import Bundle

IDENTIFIER_FIELDS = ("type", "name", "title")
_MOST_ITEM_TYPES = 50  # a column with more values than this is not a list of types
_LEAST_DISTINCT_NAMES = 0.1  # as a share of all, digits aside: `film, part 1`, `film, part 2`, … are codes


def type_prefixes(keys: pl.Series) -> pl.Series:
    return keys.str.extract(r"^([A-Za-z_]+):")


def descriptive(keys: pl.Series) -> bool:
    """Whether names are words (`org/llama-chat`) and not codes (`artist:2`, `B00X4WHP5E`)."""
    names = without_type(keys.drop_nulls())
    wordy = names.str.contains(r"\p{L}{2}.*[\s/,].*\p{L}{2}|\p{Han}{2}")
    if wordy.sum() <= len(keys) / 2:
        return False
    return names.str.replace_all(r"\d", "").n_unique() > _LEAST_DISTINCT_NAMES * len(keys)


def item_fields(bundle: Bundle) -> pl.DataFrame | None:
    """A row of text per item number. Descriptive item names count as text."""
    fields: dict[str, pl.Series] = {}
    if bundle.text is not None:
        rows = text_rows(bundle.items, bundle.text)[0]
        if (rows >= 0).any():
            fields = {column.name: gather(column, rows) for column in bundle.text.fields}
    names = bundle.items.names
    if "name" not in fields and descriptive(names):
        fields = {"name": without_type(names), **fields}
        types = type_prefixes(names)
        if types.null_count() < len(types) / 2:
            fields = {"type": types, **fields}
    return pl.DataFrame(fields) if fields else None


def item_types(text: pl.DataFrame | None, keys: pl.Series) -> pl.Series | None:
    """From a `type` column, or from prefixes such as model:x; None unless there are a few."""
    types = text["type"] if text is not None and "type" in text else type_prefixes(keys)
    if not 1 < types.drop_nulls().n_unique() <= _MOST_ITEM_TYPES:
        return None
    return types.fill_null("unknown")
