"""MHCN (Yu et al., WWW 2021): three motif channels over users, with a self-supervised term for each."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from recaudit.models.neural.blocks import bpr, dots, parameter_penalty
from recaudit.models.neural.edges import Edges, adjacency, row_means
from recaudit.models.neural.method import Batch, Method, Settings, Weight
from recaudit.models.neural.motifs import motif_channels
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import rows_of


class MHCNSettings(Settings):
    self_supervision_weight: Weight = 0.01
    l2: Weight = 0.01


def _gated(x: Tensor, gate: nn.Module) -> Tensor:
    return x * torch.sigmoid(gate(x))


class MHCN(Method[MHCNSettings]):
    settings_type = MHCNSettings
    l2_shrinks_with_data = True
    huggingbench = {"l2": 1e-3}

    def build(self, noise: Noise) -> None:
        width = self.settings.width
        self.table = self.user_item_table(noise)
        self.gates = nn.ModuleList(noise.linear(width, width) for _ in range(4))
        self.self_supervision_gates = nn.ModuleList(noise.linear(width, width) for _ in range(3))
        self.attention, self.attention_map = (
            nn.Parameter(noise.xavier(1, width)),
            nn.Parameter(noise.xavier(width, width)),
        )
        self.channels = [row_means(channel) for channel in motif_channels(self.social_graph(), self.dataset.train)]
        self.graph = adjacency(self.dataset.train)

    def mixed(self, channels: list[Tensor], plain: Tensor) -> Tensor:
        direction = self.attention_map @ self.attention.T
        shares = torch.stack([channel @ direction for channel in channels]).softmax(0)
        return sum((share * channel for share, channel in zip(shares, channels, strict=True)), plain / 2)

    def embeddings(self) -> tuple[Tensor, ...]:
        users, items = self.sides(self.table)
        *channels, plain = (_gated(users, gate) for gate in self.gates)
        totals = [*channels, plain, items]
        for _ in range(self.settings.layers):
            plain, items = self.sides(self.ops.aggregate(self.graph, torch.cat([self.mixed(channels, plain), items])))
            channels = [self.ops.aggregate(edges, x) for edges, x in zip(self.channels, channels, strict=True)]
            totals = [total + self.ops.unit_rows(x) for total, x in zip(totals, [*channels, plain, items], strict=True)]
        return self.mixed(totals[:3], totals[3]), totals[4]

    def self_supervision(self, x: Tensor, channel: Edges, noise: Noise) -> Tensor:
        def shuffled(table: Tensor, columns_too: bool) -> Tensor:
            if columns_too:
                table = table @ rows_of(torch.eye(table.shape[1]).to(table), noise.rng.permutation(table.shape[1])).T
            return rows_of(table, noise.rng.permutation(len(table)))

        context = self.ops.aggregate(channel, x)
        own, other_user = dots(x, context), dots(shuffled(x, False), context)
        other_context = dots(x, shuffled(context, True))
        against_mean = (shuffled(context, True) - context) @ context.mean(0)
        return functional.softplus(torch.stack([other_user - own, other_context - other_user, against_mean])).sum()

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        users, items = self.embeddings()
        self_supervision = sum(
            self.self_supervision(_gated(users, gate), channel, noise)
            for gate, channel in zip(self.self_supervision_gates, self.channels, strict=True)
        )
        ranking = bpr(*batch.from_table(torch.cat([users, items]))).sum()
        return (
            ranking
            + self.settings.l2 * parameter_penalty(self)
            + self.settings.self_supervision_weight * self_supervision
        )
