"""LightGCN (He et al., SIGIR 2020): linear propagation over the user–item graph."""

from torch import Tensor

from recaudit.models.neural.blocks import bpr, layer_sum, parameter_penalty, thinned
from recaudit.models.neural.edges import adjacency
from recaudit.models.neural.method import Batch, KeepRate, Method, Settings, Weight
from recaudit.models.neural.noise import Noise


class LightGCNSettings(Settings):
    keep_rate: KeepRate = 1.0
    rescale: bool = True  # divide the kept edges by the keep rate
    l2: Weight = 1e-6


class LightGCN(Method[LightGCNSettings]):
    settings_type = LightGCNSettings
    l2_shrinks_with_data = True
    huggingbench = {"keep_rate": 0.5, "rescale": False, "l2": 1e-8}

    def build(self, noise: Noise) -> None:
        self.table = self.user_item_table(noise)
        self.graph = adjacency(self.dataset.train)

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        graph = thinned(self.graph, noise, self.settings.keep_rate, self.settings.rescale)
        final = layer_sum(self.ops, graph, self.table, self.settings.layers, batch.nodes)
        return bpr(*batch.from_nodes(final)).mean() + self.settings.l2 * parameter_penalty(self)

    def embeddings(self) -> tuple[Tensor, ...]:
        return self.sides(layer_sum(self.ops, self.graph, self.table, self.settings.layers))
