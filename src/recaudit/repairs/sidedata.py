"""Realign item text, features and social edges."""

import numpy as np
import polars as pl

from recaudit.checks.alignment import reading
from recaudit.data.arrays import Array, inverse
from recaudit.formats.columns import named
from recaudit.formats.sidefiles import key_column, social_columns
from recaudit.formats.writing import lines_bytes, npy_bytes, pickle_bytes
from recaudit.repairs.draft import Draft
from recaudit.repairs.numbering import supported_numbering


def _better_rows(draft: Draft, kind: str) -> tuple[Array, str] | None:
    if kind not in draft.subject.sides:
        return None
    side, numbering = draft.subject.sides[kind], supported_numbering(draft.subject, kind)
    return (
        None
        if np.array_equal(side.numberings[numbering], side.numberings["shipped"])
        else (side.numberings[numbering], reading(numbering))
    )


def realign_text(draft: Draft) -> None:
    bundle, joined = draft.subject.bundle, draft.subject.text_rows
    if bundle.text is None or joined is None or "items" not in draft.folder.roles:
        return
    better, claimed = _better_rows(draft, "text"), bundle.text.numbers
    rows, how = better or (joined[0], reading("name"))
    owners = inverse(rows, len(bundle.text.keys))
    if better is None and (claimed is None or (claimed == owners)[owners >= 0].all()):
        return
    table = draft.table("items")
    key = key_column(table, draft.folder.settings.columns)
    draft.drop_lines("items", table.lines[owners < 0])
    kept = owners[owners >= 0]
    columns = {name: pl.Series(kept) for name in named("number", table.header) if name != key and claimed is not None}
    draft.set_columns("items", columns | ({key: bundle.items.labels.gather(kept)} if better else {}))
    lost = f"; {(owners < 0).sum():,} rows that belong to no item were left out" * bool((owners < 0).any())
    draft.record("text", len(kept), f"the rows of {table.source} now bear their own items' ids, {how}{lost}")


def realign_features(draft: Draft) -> None:
    bundle, better = draft.subject.bundle, _better_rows(draft, "features")
    if bundle.features is None or better is None:
        return
    rows, how = better
    matrix = np.array(bundle.features.matrix[rows])
    matrix[rows < 0] = 0
    draft.write("features", npy_bytes(matrix))
    if "feature_keys" in draft.folder.roles:
        draft.write("feature_keys", lines_bytes(bundle.items.labels))
    elif not bundle.numbered:
        draft.add("feature_keys.txt", lines_bytes(bundle.items.labels))
    draft.tables["feature_map"] = pl.DataFrame({"old": pl.Series(rows).replace(-1, None), "new": np.arange(len(rows))})
    empty = f"; {(rows < 0).sum():,} items without a row got zeros" * bool((rows < 0).any())
    draft.record(
        "features",
        int((rows != np.arange(len(rows))).sum()),
        f"row i of {bundle.features.source} is now item i, {how}{empty}",
    )


def realign_social(draft: Draft) -> None:
    bundle, better = draft.subject.bundle, _better_rows(draft, "social")
    if (edges := bundle.social) is None or better is None:
        return
    user_of = inverse(better[0], draft.subject.sides["social"].size)
    left, right = user_of[edges.left], user_of[edges.right]
    known = (left >= 0) & (right >= 0)
    if edges.lines is None:
        draft.write("social", pickle_bytes(left[known], right[known], (bundle.users.size, bundle.users.size)))
    else:
        known &= np.isin(edges.lines, draft.table("social").lines)
        draft.drop_lines("social", np.setdiff1d(draft.table("social").lines, edges.lines[known]))
        ends = [
            pl.Series(end[known]) if bundle.numbered else bundle.users.names.gather(end[known]) for end in (left, right)
        ]
        draft.set_columns("social", dict(zip(social_columns(draft.table("social")), ends, strict=True)))
    lost = f"; {(~known).sum():,} edges that reach no user were left out" * bool((~known).any())
    draft.record("social", int(known.sum()), f"the edges of {edges.source} now join the right users, {better[1]}{lost}")
