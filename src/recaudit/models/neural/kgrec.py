"""KGRec (Yang et al., KDD 2023): attention scores pick the facts to mask and rebuild, and the noise to drop."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from recaudit.data.arrays import Array
from recaudit.models.neural.blocks import batch_penalty, bpr, dots, dropped_unit, relational_items
from recaudit.models.neural.edges import Edges, row_means
from recaudit.models.neural.method import Batch, Count, DropRate, KeepRate, Method, Positive, Settings, Weight
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import rows_of

_HEADS = 2


class KGRecSettings(Settings):
    width: int = Field(64, ge=_HEADS, multiple_of=_HEADS)
    keep_rate: KeepRate = 0.5
    dropout: DropRate = 0.1
    mask_size: Count = 256  # and at most a quarter of the kept edges
    reconstruction_weight: Weight = 0.1
    view_drop_rate: DropRate = 0.5
    temperature: Positive = 0.2
    contrast_weight: Weight = 1e-3
    l2: Weight = 1e-5


def largest(values: Array, count: int) -> Array:
    """A mask of the `count` largest values."""
    mask = np.zeros(len(values), bool)
    if count:
        threshold = np.partition(values, -count)[-count]
        mask = values > threshold
        mask[np.flatnonzero(values == threshold)[: count - np.count_nonzero(mask)]] = True
    return mask


class KGRec(Method[KGRecSettings]):
    settings_type = KGRecSettings
    huggingbench = {"learning_rate": 1e-4}

    def build(self, noise: Noise) -> None:
        width = self.settings.width
        self.facts, types = self.knowledge_graph()
        self.users, self.entities = (
            nn.Parameter(part.clone()) for part in self.sides(noise.xavier(self.n_users + self.facts.n_rows, width))
        )
        self.relations, self.query = nn.Parameter(noise.xavier(types, width)), nn.Parameter(noise.xavier(width, width))
        self.projectors = nn.ModuleList(
            nn.Sequential(noise.linear(width, width), nn.ReLU(), noise.linear(width, width)) for _ in range(2)
        )
        self.likes, self.type_sizes = row_means(self.dataset.train), np.bincount(self.facts.types)

    def logits(self, edges: Edges, x: Tensor, heads: int) -> Tensor:
        projected = x @ self.query
        return self.ops.edge_dots(
            edges, projected[: edges.n_rows], projected, self.relations / (x.shape[1] / _HEADS) ** 0.5, heads
        )

    def unit(self, x: Tensor, rows: Array, noise: Noise | None) -> Tensor:
        return dropped_unit(self.ops, x, rows, noise, self.settings.dropout)

    def encode(
        self, facts: Edges, kept: Array | None, likes: Edges, users: Array, targets: Array, noise: Noise | None
    ) -> tuple[Tensor, Tensor]:
        """Embeddings of the given users and entities; the targets begin with all items."""
        nodes, rounds = facts.hops(targets, self.settings.layers, kept)
        likes, x = likes.select(rows=users), rows_of(self.entities, nodes)
        user_total, total = rows_of(self.users, users), x[: len(targets)]
        latest = total
        for hop in rounds:
            user_total = user_total + self.unit(self.ops.aggregate(likes, latest[: self.n_items]), users, noise)
            attention = self.ops.edge_softmax(hop, self.logits(hop, x, _HEADS))
            x = self.unit(self.ops.aggregate(hop, x, attention, self.relations), nodes, noise)
            latest = x[: len(targets)]
            total = total + latest
        return user_total, total

    def rationales(self, facts: Edges) -> tuple[Array, Array]:
        """A score for each edge, averaging 1 over each head's edges, and the mean score around each item."""
        with torch.no_grad():
            shares = self.ops.edge_softmax(facts, self.logits(facts, self.entities, 1) / _HEADS).cpu().numpy()[:, 0]
        scores = shares * np.repeat(facts.degrees.astype(np.float32), facts.degrees)
        into_items = np.flatnonzero(facts.columns < self.n_items)
        sums, counts = (np.bincount(facts.columns[into_items], w, self.n_items) for w in (scores[into_items], None))
        # An item's outgoing scores average exactly 1, so only the incoming ones vary.
        return scores, (1 + np.where(counts > 0, sums / np.maximum(counts, 1), 1)) / 2

    def interaction_view(self, likes: Edges, item_scores: Array, noise: Noise) -> Tensor:
        priority = item_scores[likes.columns] + noise.gumbel(len(likes)) + noise.gumbel(len(likes))
        to_users = likes.select(largest(priority, int((1 - self.settings.view_drop_rate) * len(likes))))
        to_items = Edges.of(to_users.matrix().T)
        users: Tensor = self.users
        total = items = self.entities[: self.n_items]
        for depth in range(1, self.settings.layers + 1):
            earlier, items = items, self.unit(self.ops.aggregate(to_items, users), np.arange(self.n_items), noise)
            total = total + items
            if depth < self.settings.layers:
                users = self.unit(self.ops.aggregate(to_users, earlier), np.arange(self.n_users), noise)
        return total

    def contrast(self, views: tuple[Tensor, Tensor], noise: Noise) -> Tensor:
        one, other = (self.ops.unit_rows(project(view)) for project, view in zip(self.projectors, views, strict=True))
        order, own = noise.rng.permutation(self.n_items), dots(one, other)
        cosines = torch.stack([own, own, dots(one, rows_of(other, order)), dots(other, rows_of(one, order))])
        return ((cosines - own) / self.settings.temperature).logsumexp(0).mean()

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        settings = self.settings
        facts = self.facts.select(
            noise.subsets(self.facts.types, self.type_sizes, self.type_sizes * settings.keep_rate)
        )
        scores, item_scores = self.rationales(facts)
        scores += noise.gumbel(len(facts))
        size = min(settings.mask_size, len(facts) // 4)
        is_masked = largest(scores, size)
        is_masked[noise.rng.choice(len(facts), size, replace=False)] = True
        masked = np.flatnonzero(is_masked)
        ends = np.searchsorted(facts.starts, masked, side="right") - 1, facts.columns[masked]
        targets = np.union1d(np.arange(self.n_items), np.concatenate(ends))
        likes = self.likes.select(noise.bernoulli(len(self.likes), settings.keep_rate))

        users, entities = self.encode(facts, ~is_masked, likes, batch.anchors[0][0], targets, noise)
        samples = batch.from_sides(users, entities)
        heads, tails = (rows_of(entities, np.searchsorted(targets, end)) for end in ends)
        reconstruction = functional.softplus(
            -dots(heads, rows_of(self.relations, facts.types[masked]) * tails)
        ).sum() / max(len(masked), 1)
        telling = largest(scores, len(facts) - int(settings.view_drop_rate * len(facts)))
        layers = relational_items(
            self.ops,
            facts,
            telling,
            self.entities,
            self.relations,
            self.n_items,
            settings.layers,
            noise,
            settings.dropout,
        )
        contrast = self.contrast((self.interaction_view(likes, item_scores, noise), sum(layers[1:], layers[0])), noise)
        return (
            bpr(*samples).mean()
            + settings.l2 * batch_penalty(*samples)
            + settings.reconstruction_weight * reconstruction
            + settings.contrast_weight * contrast
        )

    def embeddings(self) -> tuple[Tensor, ...]:
        return self.encode(self.facts, None, self.likes, np.arange(self.n_users), np.arange(self.n_items), None)
