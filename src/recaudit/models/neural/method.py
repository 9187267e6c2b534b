"""What every neural method is: settings, parameters, a loss per batch, and final embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from pydantic import ConfigDict, Field
from torch import Tensor, nn

from recaudit.data.arrays import Array, Sparse, row_numbers
from recaudit.data.dataset import Dataset
from recaudit.errors import RefusedError
from recaudit.evaluation.results import Params
from recaudit.models.neural.edges import Edges, typed_edges
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import PlainOps, rows_of
from recaudit.storage import Record

Count = Annotated[int, Field(ge=1)]
Weight = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
KeepRate = Annotated[float, Field(gt=0, le=1)]
DropRate = Annotated[float, Field(ge=0, lt=1)]


class Settings(Record):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    width: Count = 64
    layers: Count = 2


@dataclass(frozen=True, eq=False)
class Batch:
    users: Array
    positives: Array
    negatives: Array
    n_users: int
    step: int  # within the epoch
    samples: Array  # which of the epoch's samples these are

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        nodes = np.concatenate([self.users, self.positives + self.n_users, self.negatives + self.n_users])
        return np.unique(nodes, return_inverse=True)

    @property
    def nodes(self) -> Array:
        """The distinct nodes of the user–item graph that the batch touches, users first."""
        return self._distinct[0]

    def from_nodes(self, rows: Tensor) -> tuple[Tensor, ...]:
        """User, positive and negative embeddings, from a row for each of `nodes`."""
        return rows_of(rows, self._distinct[1]).chunk(3)

    def from_table(self, table: Tensor) -> tuple[Tensor, ...]:
        return rows_of(table, self.nodes[self._distinct[1]]).chunk(3)

    def from_sides(self, users: Tensor, items: Tensor) -> tuple[Tensor, ...]:
        """The same, from a row for each distinct batch user and a row for every item."""
        ends = np.concatenate([self.positives, self.negatives])
        return rows_of(users, self._distinct[1][: len(self)]), *rows_of(items, ends).chunk(2)

    @cached_property
    def anchors(self) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        """The distinct users with their counts, and the distinct positive items with theirs."""
        return np.unique(self.users, return_counts=True), np.unique(self.positives, return_counts=True)


def require_negatives(matrix: Sparse, keys: Any, what: str) -> None:
    full = np.flatnonzero(np.diff(matrix.indptr) >= matrix.shape[1])
    if len(full):
        raise RefusedError(f"user {keys[int(full[0])]} has every {what} in training, so no negative can be drawn")


S = TypeVar("S", bound=Settings)


class Method(nn.Module, Generic[S]):
    settings_type: ClassVar[type[Settings]]
    huggingbench: ClassVar[Params]  # where that benchmark's settings, as they took effect, differ from the defaults
    l2_shrinks_with_data: ClassVar[bool] = False  # a penalty on whole tables would swamp each pair's share of the loss

    def __init__(self, dataset: Dataset, settings: S, ops: PlainOps, noise: Noise) -> None:
        super().__init__()
        require_negatives(dataset.train, dataset.user_keys, "item")
        self.dataset, self.settings, self.ops = dataset, settings, ops
        self.n_users, self.n_items = dataset.n_users, dataset.n_items
        self.build(noise)

    def build(self, noise: Noise) -> None:
        raise NotImplementedError

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        raise NotImplementedError

    def embeddings(self) -> tuple[Tensor, ...]:
        """Users and items, whose inner products are the scores. Nothing here is random."""
        raise NotImplementedError

    @property
    def epoch_size(self) -> int:
        return int(self.dataset.train.nnz)

    def start_epoch(self, noise: Noise) -> None:
        """Draw what lasts for one epoch."""

    def second_phase(self, noise: Noise) -> Iterator[Tensor]:
        """Losses for a second optimiser, after each epoch."""
        return iter(())

    def batches(self, noise: Noise, size: int) -> Iterator[Batch]:
        self.start_epoch(noise)
        train, samples = self.dataset.train, self.epoch_size
        users, negatives, order = row_numbers(train), noise.negatives(train), noise.rng.permutation(samples)
        for step, start in enumerate(range(0, samples, size)):
            pairs = order[start : start + size] % train.nnz
            yield Batch(
                users[pairs], train.indices[pairs], negatives[pairs], self.n_users, step, order[start : start + size]
            )

    def user_item_table(self, noise: Noise) -> nn.Parameter:
        """Drawn as two tables, since Xavier's bound depends on the shape."""
        return nn.Parameter(
            torch.cat([noise.xavier(size, self.settings.width) for size in (self.n_users, self.n_items)])
        )

    def sides(self, table: Tensor) -> tuple[Tensor, ...]:
        return tuple(torch.split(table, [self.n_users, len(table) - self.n_users]))

    def knowledge_graph(self) -> tuple[Edges, int]:
        """The directed edges and the number of their types."""
        if self.dataset.facts is None:
            raise RefusedError(f"{self.dataset.name} has no knowledge graph")
        return typed_edges(self.dataset.facts), 2 * self.dataset.facts.n_relations

    def social_graph(self) -> Sparse:
        if self.dataset.social is None:
            raise RefusedError(f"{self.dataset.name} has no social graph")
        return self.dataset.social
