"""HCCF (Xia et al., SIGIR 2022): a learned hypergraph beside the user–item graph, contrasted layer by layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from recaudit.models.neural.blocks import bpr, dropped, info_nce, parameter_penalty, thinned
from recaudit.models.neural.edges import adjacency
from recaudit.models.neural.method import Batch, Count, KeepRate, Method, Positive, Settings, Weight
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import rows_of


class HCCFSettings(Settings):
    hyperedges: Count = 128
    hyper_scale: Positive = 0.01
    slope: Weight = 1.0
    keep_rate: KeepRate = 0.75
    temperature: Positive = 0.2
    contrast_weight: Weight = 0.01
    l2: Weight = 1e-6


class HCCF(Method[HCCFSettings]):
    settings_type = HCCFSettings
    l2_shrinks_with_data = True
    huggingbench = {"hyper_scale": 1.0, "keep_rate": 0.5, "temperature": 0.1, "l2": 1e-8}

    def build(self, noise: Noise) -> None:
        self.table = self.user_item_table(noise)
        self.to_hyperedges = nn.Parameter(
            torch.stack([noise.xavier(self.settings.width, self.settings.hyperedges) for _ in range(2)])
        )
        self.graph = adjacency(self.dataset.train)

    def activate(self, x: Tensor) -> Tensor:
        return x if self.settings.slope == 1 else functional.leaky_relu(x, self.settings.slope)

    def propagate(self, noise: Noise | None) -> tuple[Tensor, list[tuple[Tensor, list[Tensor]]]]:
        """The final embeddings, and each layer's graph view with its user and item hypergraph views."""
        keep = self.settings.keep_rate
        memberships = [
            side @ (self.settings.hyper_scale * weights)
            for side, weights in zip(self.sides(self.table), self.to_hyperedges, strict=True)
        ]
        layer: Tensor = self.table
        total, views = layer, []
        for _ in range(self.settings.layers):
            local = self.ops.aggregate(self.graph if noise is None else thinned(self.graph, noise, keep), layer)
            members = memberships if noise is None else [dropped(matrix, noise, 1 - keep) for matrix in memberships]
            hyper = [
                self.activate(h @ self.activate(h.T @ side)) for h, side in zip(members, self.sides(layer), strict=True)
            ]
            layer = local + torch.cat(hyper)
            total = total + layer
            views.append((local, hyper))
        return total, views

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        settings, unit = self.settings, self.ops.unit_rows
        final, views = self.propagate(noise)
        contrast = sum(
            info_nce(unit(rows_of(anchors, nodes) + 1e-8), unit(keys + 1e-8), nodes, settings.temperature) / len(nodes)
            for local, hyper in views
            for anchors, keys, (nodes, _) in zip(self.sides(local.detach()), hyper, batch.anchors, strict=True)
        )
        return (
            bpr(*batch.from_table(final)).mean()
            + settings.l2 * parameter_penalty(self)
            + settings.contrast_weight * contrast
        )

    def embeddings(self) -> tuple[Tensor, ...]:
        return self.sides(self.propagate(None)[0])
