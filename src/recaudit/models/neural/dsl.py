"""DSL (Wang et al., IJCAI 2023): a social encoder beside LightGCN, aligned through learned pair labels."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from recaudit.data.arrays import row_numbers
from recaudit.models.neural.blocks import bpr, dots, dropped, layer_sum, parameter_penalty
from recaudit.models.neural.edges import Edges, adjacency, inverse_root
from recaudit.models.neural.method import Batch, Count, DropRate, Method, Settings, Weight, require_negatives
from recaudit.models.neural.noise import Noise


class DSLSettings(Settings):
    social_layers: Count = 2
    dropout: DropRate = 0.5
    slope: Weight = 0.5
    self_loops: bool = True  # in the social graph; without them a user who follows nobody receives nothing
    social_weight: Weight = 1e-3
    alignment_weight: Weight = 1e-3
    l2: Weight = 1e-3


class DSL(Method[DSLSettings]):
    settings_type = DSLSettings
    huggingbench = {"self_loops": False}

    def build(self, noise: Noise) -> None:
        width = self.settings.width
        self.table = self.user_item_table(noise)
        self.pair_layer, self.label_layer = noise.linear(2 * width, width), noise.linear(width, 1)
        self.graph, self.social = adjacency(self.dataset.train), self.social_graph()
        require_negatives(self.social, self.dataset.user_keys, "user as a friend")
        links = self.social.maximum(sp.eye_array(self.n_users)).tocsr() if self.settings.self_loops else self.social
        scale = sp.diags_array(inverse_root(np.diff(links.indptr)))
        self.followers = Edges.of(scale @ links.T @ scale)

    def start_epoch(self, noise: Noise) -> None:
        self.social_samples = np.stack([row_numbers(self.social), self.social.indices, noise.negatives(self.social)])

    @property
    def epoch_size(self) -> int:
        return int(max(self.dataset.train.nnz, self.social.nnz))

    def pair_label(self, one: Tensor, other: Tensor, noise: Noise) -> Tensor:
        hidden = dropped(self.pair_layer(torch.cat([one, other], 1)), noise, self.settings.dropout)
        logit = self.label_layer(functional.leaky_relu(hidden, self.settings.slope) + one + other)
        return torch.sigmoid(dropped(logit, noise, self.settings.dropout)).squeeze(1)

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        settings = self.settings
        pairs = noise.rng.integers(self.n_users, size=2 * len(batch))
        final = layer_sum(self.ops, self.graph, self.table, settings.layers, np.concatenate([batch.nodes, pairs]))
        social_rows = np.concatenate([self.social_samples[:, batch.samples % self.social.nnz].ravel(), pairs])
        social = layer_sum(
            self.ops, self.followers, self.table[: self.n_users], settings.social_layers, social_rows
        ).chunk(5)
        one, other = final[len(batch.nodes) :].chunk(2)
        alignment = torch.relu(1 - self.pair_label(one, other, noise) * dots(social[3], social[4])).sum()
        return (
            bpr(*batch.from_nodes(final)).sum()
            + settings.l2 * parameter_penalty(self)
            + settings.social_weight * bpr(*social[:3]).sum()
            + settings.alignment_weight * alignment
        )

    def embeddings(self) -> tuple[Tensor, ...]:
        return self.sides(layer_sum(self.ops, self.graph, self.table, self.settings.layers))
