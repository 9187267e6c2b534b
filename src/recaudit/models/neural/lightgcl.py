"""LightGCL (Cai et al., ICLR 2023): contrast graph propagation with propagation over a low-rank copy of the graph."""

import numpy as np
import torch
from torch import Tensor

from recaudit.data.arrays import Array, Sparse
from recaudit.models.neural.blocks import bpr, dots, log_sum_exp, parameter_penalty, thinned
from recaudit.models.neural.edges import adjacency
from recaudit.models.neural.method import Batch, Count, DropRate, Method, Positive, Settings, Weight
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import like, rows_of

_SUBSPACE_ITERATIONS = 2
_POSITIVE_LIMIT = 5


class LightGCLSettings(Settings):
    rank: Count = 5
    dropout: DropRate = 0.0
    temperature: Positive = 0.2
    contrast_weight: Weight = 0.01
    l2: Weight = 1e-5


def low_rank_factors(matrix: Sparse, rank: int, noise: Noise) -> tuple[Array, Array]:
    """left·rightᵀ is the randomised SVD's U·S·Vᵀ, with no oversampling."""
    basis = np.linalg.qr(matrix @ noise.rng.standard_normal((matrix.shape[1], rank)))[0]
    for _ in range(_SUBSPACE_ITERATIONS):
        basis = np.linalg.qr(matrix @ np.linalg.qr(matrix.T @ basis)[0])[0]
    return basis, matrix.T @ basis


class LightGCL(Method[LightGCLSettings]):
    settings_type = LightGCLSettings
    l2_shrinks_with_data = True
    huggingbench = {"temperature": 0.1, "contrast_weight": 0.1, "l2": 1e-8}

    def build(self, noise: Noise) -> None:
        self.table = self.user_item_table(noise)
        self.graph = adjacency(self.dataset.train)
        self.factors = low_rank_factors(self.graph.matrix()[: self.n_users, self.n_users :], self.settings.rank, noise)

    def propagate(self, noise: Noise | None) -> tuple[Tensor, Tensor]:
        """The sum of all layers, and of all but the last."""
        layer: Tensor = self.table
        total = earlier = layer
        for _ in range(self.settings.layers):
            graph = self.graph if noise is None else thinned(self.graph, noise, 1 - self.settings.dropout)
            layer = self.ops.aggregate(graph, layer)
            earlier, total = total, total + layer
        return total, earlier

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        settings = self.settings
        final, earlier = self.propagate(noise)
        factors, inputs, tables = (
            [like(factor, final) for factor in self.factors],
            self.sides(earlier),
            self.sides(self.table),
        )
        contrast = []
        for side, (keys, (nodes, counts)) in enumerate(zip(self.sides(final), batch.anchors, strict=True)):
            low_rank = rows_of(factors[side], nodes) @ (factors[1 - side].T @ inputs[1 - side])
            anchors = (rows_of(tables[side], nodes) + low_rank) / settings.temperature
            positives = dots(anchors, rows_of(keys, nodes)).clamp(-_POSITIVE_LIMIT, _POSITIVE_LIMIT)
            contrast.append(log_sum_exp(anchors, keys, counts) - positives @ like(counts, positives))
        ranking = bpr(*batch.from_table(final)).mean()
        return (
            ranking
            + settings.l2 * parameter_penalty(self)
            + settings.contrast_weight * torch.stack(contrast).sum() / len(batch)
        )

    def embeddings(self) -> tuple[Tensor, ...]:
        return self.sides(self.propagate(None)[0])
