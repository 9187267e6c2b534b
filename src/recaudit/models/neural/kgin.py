"""KGIN (Wang et al., WWW 2021): relational paths in the knowledge graph, weighted for each user by learned intents."""

import numpy as np
from torch import Tensor, nn

from recaudit.data.arrays import Array
from recaudit.models.neural.blocks import batch_penalty, bpr, dropped_unit, relational_items
from recaudit.models.neural.edges import Edges
from recaudit.models.neural.method import Batch, Count, DropRate, KeepRate, Method, Settings, Weight
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import rows_of


class KGINSettings(Settings):
    intents: Count = 4
    keep_rate: KeepRate = 0.5
    dropout: DropRate = 0.1
    independence_weight: Weight = 1e-4
    l2: Weight = 1e-5


def distance_correlations(rows: Tensor) -> Tensor:
    """The sum over all pairs of rows."""
    distances = ((rows[:, :, None] - rows[:, None, :]).square() + 1e-8).sqrt()
    centred = distances - distances.mean(1, True) - distances.mean(2, True) + distances.mean((1, 2), True)
    covariance = ((centred.flatten(1) @ centred.flatten(1).T / rows.shape[1] ** 2).clamp(min=0) + 1e-8).sqrt()
    return (covariance / (covariance.diag().outer(covariance.diag()) + 1e-8).sqrt()).triu(1).sum()


class KGIN(Method[KGINSettings]):
    settings_type = KGINSettings
    huggingbench = {"learning_rate": 1e-4}

    def build(self, noise: Noise) -> None:
        width, intents = self.settings.width, self.settings.intents
        self.facts, types = self.knowledge_graph()
        self.users, self.entities = (
            nn.Parameter(part.clone()) for part in self.sides(noise.xavier(self.n_users + self.facts.n_rows, width))
        )
        self.intent_keys = nn.Parameter(noise.xavier(intents, width))
        self.relations = nn.Parameter(noise.xavier(types, width))
        self.intent_logits = nn.Parameter(noise.xavier(intents, types))
        self.likes = Edges.of(self.dataset.train).unweighted()  # a mean would cancel in the normalisation

    def encode(self, users: Array, noise: Noise | None) -> tuple[Tensor, Tensor]:
        """Embeddings of the given users, and of every item."""
        settings = self.settings
        facts = None if noise is None else noise.subset(len(self.facts), settings.keep_rate)
        likes = self.likes.select(
            None if noise is None else noise.bernoulli(len(self.likes), settings.keep_rate), users
        )
        items = relational_items(
            self.ops,
            self.facts,
            facts,
            self.entities,
            self.relations,
            self.n_items,
            settings.layers,
            noise,
            settings.dropout,
        )
        intents = self.intent_logits.softmax(1) @ self.relations
        total = layer = rows_of(self.users, users)
        for earlier_items in items[:-1]:
            layer = self.ops.aggregate(likes, earlier_items) * (1 + (layer @ self.intent_keys.T).softmax(1) @ intents)
            layer = dropped_unit(self.ops, layer, users, noise, settings.dropout)
            total = total + layer
        return total, sum(items[1:], items[0])

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        samples = batch.from_sides(*self.encode(batch.anchors[0][0], noise))
        independence = distance_correlations(self.intent_logits)
        return (
            bpr(*samples).mean()
            + self.settings.l2 * batch_penalty(*samples)
            + self.settings.independence_weight * independence
        )

    def embeddings(self) -> tuple[Tensor, ...]:
        return self.encode(np.arange(self.n_users), None)
