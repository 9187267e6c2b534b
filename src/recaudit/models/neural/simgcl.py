"""SimGCL (Yu et al., SIGIR 2022): contrast two noisy copies of LightGCN's embeddings."""

import torch
from torch import Tensor

from recaudit.models.neural.blocks import bpr, info_nce, layer_sum, parameter_penalty, soft_unit
from recaudit.models.neural.edges import adjacency
from recaudit.models.neural.method import Batch, Method, Positive, Settings, Weight
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import like, rows_of


class SimGCLSettings(Settings):
    noise: Weight = 0.1
    temperature: Positive = 0.2
    contrast_weight: Weight = 0.01
    l2: Weight = 1e-6


class SimGCL(Method[SimGCLSettings]):
    settings_type = SimGCLSettings
    l2_shrinks_with_data = True
    huggingbench = {"noise": 0.9, "temperature": 0.1, "l2": 1e-8}

    def build(self, noise: Noise) -> None:
        self.table = self.user_item_table(noise)
        self.graph = adjacency(self.dataset.train)

    def noisy_view(self, clean: Tensor, first_layer: Tensor, noise: Noise) -> Tensor:
        """The noise has no derivative, so a view is the clean output plus a constant."""
        with torch.no_grad():
            shift, layer = self.table - clean, first_layer
            for depth in range(self.settings.layers):
                layer = self.ops.aggregate(self.graph, layer) if depth else layer
                direction = self.ops.unit_rows(like(noise.uniform(*layer.shape), layer))
                layer = torch.addcmul(layer, layer.sign(), direction, value=self.settings.noise)
                shift += layer
        return clean + shift

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        settings = self.settings
        clean = layer_sum(self.ops, self.graph, self.table, settings.layers)
        first_layer = self.ops.aggregate(self.graph, self.table.detach())
        views = [self.sides(self.noisy_view(clean, first_layer, noise)) for _ in range(2)]
        contrast = sum(
            info_nce(soft_unit(rows_of(one, nodes)), soft_unit(other), nodes, settings.temperature, counts)
            for one, other, (nodes, counts) in zip(*views, batch.anchors, strict=True)
        )
        ranking = bpr(*batch.from_table(clean)).mean()
        return ranking + settings.l2 * parameter_penalty(self) + settings.contrast_weight * contrast / len(batch)

    def embeddings(self) -> tuple[Tensor, ...]:
        return self.sides(layer_sum(self.ops, self.graph, self.table, self.settings.layers))
