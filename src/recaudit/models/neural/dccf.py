"""DCCF (Ren et al., SIGIR 2023): intent prototypes and adaptively weighted graphs, each contrasted with the plain
one.
"""

import numpy as np
import torch
from torch import Tensor, nn

from recaudit.data.arrays import Array
from recaudit.models.neural.blocks import bpr, info_nce, parameter_penalty, soft_unit
from recaudit.models.neural.edges import Edges, adjacency
from recaudit.models.neural.method import Batch, Count, Method, Positive, Settings, Weight
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import rows_of


class DCCFSettings(Settings):
    intents: Count = 128
    temperature: Positive = 0.2
    contrast_weight: Weight = 0.001
    own_item_count: bool = True  # False divides the item contrast by the number of users, as SSLRec does
    l2: Weight = 1e-3


def _at(table: Tensor, rows: Array | None) -> Tensor:
    return table if rows is None else rows_of(table, rows)


class DCCF(Method[DCCFSettings]):
    settings_type = DCCFSettings
    l2_shrinks_with_data = True
    huggingbench = {"own_item_count": False, "contrast_weight": 0.01, "l2": 1e-8}

    def build(self, noise: Noise) -> None:
        self.table = self.user_item_table(noise)
        self.prototypes = nn.Parameter(
            torch.stack([noise.xavier(self.settings.width, self.settings.intents) for _ in range(2)])
        )
        self.graph = adjacency(self.dataset.train)

    def adapted(self, edges: Edges, rows: Array | None, guide: Tensor, x: Tensor) -> Tensor:
        """The mean of each node's neighbours in x, weighted by how alike they are in `guide`."""
        unit = self.ops.unit_rows(guide)
        weights = (1 + self.ops.edge_dots(edges, _at(unit, rows), unit)) / 2
        sums = self.ops.aggregate(edges, x.new_ones((len(x), 1)), weights)
        return self.ops.aggregate(edges, x, weights) / torch.where(sums > 0, sums, 1)

    def propagate(self, nodes: Array | None) -> tuple[Tensor, list[list[Tensor]]]:
        """The final embeddings and each layer's four views, all at the given nodes."""
        x: Tensor = self.table
        total, views = _at(x, nodes), []
        for depth in range(1, self.settings.layers + 1):
            rows = nodes if depth == self.settings.layers else None
            local = self.ops.aggregate(self.graph, x)
            intent = torch.cat(
                [(side @ c).softmax(1) @ c.T for side, c in zip(self.sides(x), self.prototypes, strict=True)]
            )
            edges = self.graph.select(rows=rows)
            parts = [
                _at(local, rows),
                _at(intent, rows),
                *(self.adapted(edges, rows, guide, x) for guide in (local, intent)),
            ]
            x = sum(parts, _at(x, rows))
            remaining = nodes if rows is None else None
            total = total + _at(x, remaining)
            views.append([_at(part, remaining) for part in parts])
        return total, views

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        settings = self.settings
        final, views = self.propagate(batch.nodes)
        users = len(batch.anchors[0][0])
        items = len(batch.nodes) - users
        contrast = final.new_zeros(())
        for layer in views:
            local, *others = (soft_unit(view) for view in layer)
            for side, count in ((slice(users), users), (slice(users, None), items)):
                terms = sum(
                    info_nce(local[side], other[side], np.arange(count), settings.temperature) for other in others
                )
                contrast = contrast + terms / (count if settings.own_item_count else users)
        return (
            bpr(*batch.from_nodes(final)).mean()
            + settings.l2 * parameter_penalty(self)
            + settings.contrast_weight * contrast
        )

    def embeddings(self) -> tuple[Tensor, ...]:
        return self.sides(self.propagate(None)[0])
