"""A fitted model as a .npz file without pickles, and recommendations from it."""

import difflib
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from recaudit.data.arrays import Array, Sparse, binary_matrix
from recaudit.data.dataset import Dataset
from recaudit.errors import InputError, RefusedError
from recaudit.evaluation.ranking import top_items
from recaudit.evaluation.results import Params, Result
from recaudit.models.linear.fitted import ItemWeights
from recaudit.storage import Record, atomic_file, parse_versioned

MODEL_FORMAT = 1
_REASONS = 3


class Description(Record):
    format: int = MODEL_FORMAT
    model: str
    params: Params
    dataset: str
    users: list[str]
    items: list[str]
    titles: list[str | None]


class Reason(Record):
    item: str
    title: str | None
    contribution: float


class Recommendation(Record):
    item: str
    title: str | None
    score: float
    because: tuple[Reason, ...]


def _parts(name: str, matrix: Sparse) -> dict[str, Array]:
    return {f"{name}_data": matrix.data, f"{name}_indices": matrix.indices, f"{name}_indptr": matrix.indptr}


def save_model(path: Path, result: Result, fitted: ItemWeights, dataset: Dataset) -> None:
    text = dataset.text
    title = next((text[name] for name in ("title", "name") if text is not None and name in text), None)
    description = Description(
        model=result.model,
        params=result.params,
        dataset=dataset.name,
        users=dataset.user_keys.to_list(),
        items=dataset.item_keys.to_list(),
        titles=[None] * dataset.n_items if title is None else title.to_list(),
    )
    arrays = {
        "description": np.frombuffer(description.model_dump_json().encode(), np.uint8),
        "popularity": fitted.popularity,
    }
    arrays |= _parts("likes", dataset.shipped_train)
    if fitted.weights is not None:
        arrays |= _parts("weights", fitted.weights) if sp.issparse(fitted.weights) else {"weights": fitted.weights}
    with atomic_file(path) as staging, staging.open("wb") as stream:
        np.savez(stream, **arrays)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class SavedModel:
    description: Description
    fitted: ItemWeights
    likes: Sparse

    @classmethod
    def load(cls, path: Path) -> "SavedModel":
        if not path.is_file():
            raise InputError("is not a file; write a model with recaudit baseline --save", path)
        try:
            with np.load(path, allow_pickle=False) as stored:
                description = parse_versioned(Description, stored["description"].tobytes(), path, MODEL_FORMAT)
                size = len(description.items)

                def matrix(name: str, rows: int) -> Sparse:
                    loaded = sp.csr_array(
                        tuple(stored[f"{name}_{part}"] for part in ("data", "indices", "indptr")), shape=(rows, size)
                    )
                    loaded.check_format(full_check=True)
                    return loaded

                weights = (
                    matrix("weights", size)
                    if "weights_data" in stored
                    else stored["weights"].reshape(size, size)
                    if "weights" in stored
                    else None
                )
                norm = float(description.params.get("popularity_norm", 0))
                return cls(
                    description,
                    ItemWeights(weights, stored["popularity"].reshape(size), norm),
                    matrix("likes", len(description.users)),
                )
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError):
            raise InputError("is damaged, or is not a model that recaudit baseline --save wrote", path) from None

    def item_number(self, key: str) -> int:
        """By key, or by a title that only one item has."""
        items, titles = self.description.items, self.description.titles
        found = [at for at, name in enumerate(items) if name == key] or [
            at for at, title in enumerate(titles) if title == key
        ]
        if len(found) == 1:
            return found[0]
        close = [items[at] for at in found[:5]] or difflib.get_close_matches(key, [*items, *filter(None, titles)])
        raise RefusedError(
            f"{'several items are' if found else 'no item is'} called {key!r}"
            + f"; did you mean {' or '.join(close)}?" * bool(close)
        )

    def liked_by(self, user: str) -> Array:
        if user not in self.description.users:
            raise RefusedError(f"no user is called {user!r}; the first is {self.description.users[0]}")
        return np.asarray(self.likes[[self.description.users.index(user)]].indices)

    def recommend(self, liked: Sequence[int], count: int) -> list[Recommendation]:
        items, titles, numbers = self.description.items, self.description.titles, np.unique(np.asarray(liked, int))
        profile = binary_matrix(np.zeros(len(numbers)), numbers, (1, len(items)))
        scores = self.fitted.scores(profile)[0]
        top = top_items(self.fitted.scorer(profile), profile, np.zeros(1, int), min(count, len(items)))[0]
        top = top[top >= 0]
        shares = np.zeros((len(numbers), len(top)))
        if self.fitted.weights is not None:
            shares = self.fitted.scores(binary_matrix(np.arange(len(numbers)), numbers, (len(numbers), len(items))))[
                :, top
            ]
        return [
            Recommendation(
                item=items[item],
                title=titles[item],
                score=float(scores[item]),
                because=tuple(
                    Reason(item=items[numbers[at]], title=titles[numbers[at]], contribution=float(column[at]))
                    for at in np.argsort(-column, kind="stable")[:_REASONS]
                    if column[at] > 0
                ),
            )
            for item, column in zip(top, shares.T, strict=True)
        ]
