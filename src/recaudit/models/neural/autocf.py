"""AutoCF (Xia et al., WWW 2023): mask well-connected subgraphs, and rebuild them with a graph transformer."""

import numpy as np
import torch
from pydantic import model_validator
from torch import Tensor, nn
from torch.nn import functional

from recaudit.data.arrays import Array, binary_matrix
from recaudit.models.neural.blocks import dots, log_sum_exp, parameter_penalty
from recaudit.models.neural.edges import Edges, adjacency, normalised
from recaudit.models.neural.method import Batch, Count, KeepRate, Method, Settings, Weight
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import like, rows_of

_LOGIT_LIMIT = 10


class AutoCFSettings(Settings):
    attention_layers: Count = 1
    heads: Count = 4
    seeds: Count = 100
    seed_share: KeepRate = 0.005  # at most this share of the nodes, or a small graph would be masked whole
    mask_depth: Count = 2
    sample_rate: KeepRate = 0.2
    refresh_every: Count = 10
    self_loops: bool = True
    contrast_weight: Weight = 1.0
    l2: Weight = 1e-4

    @model_validator(mode="after")
    def _heads_divide_width(self) -> "AutoCFSettings":
        if self.width % self.heads:
            raise ValueError("heads must divide width")
        return self


class AutoCF(Method[AutoCFSettings]):
    settings_type = AutoCFSettings
    l2_shrinks_with_data = True
    huggingbench = {"attention_layers": 2, "seed_share": 1.0, "self_loops": False, "l2": 1e-8}

    def build(self, noise: Noise) -> None:
        width = self.settings.width
        self.table = self.user_item_table(noise)
        projections = torch.stack([noise.xavier(width, width) for _ in range(3 * self.settings.attention_layers)])
        self.attention = nn.Parameter(projections.reshape(-1, 3, width, width))
        self.graph = self.encoder_graph = self.decoder_graph = adjacency(self.dataset.train, self.settings.self_loops)

    def log_scores(self) -> Tensor:
        """ln σ of the cosine between each node and its two-hop neighbourhood."""
        links = self.graph.unweighted()
        near = self.ops.aggregate(links, self.table)
        context = self.ops.aggregate(links, near) - near - like(links.degrees, near)[:, None] * self.table
        return functional.logsigmoid(dots(self.ops.unit_rows(context), self.ops.unit_rows(self.table)))

    def refresh(self, log_scores: Array, noise: Noise) -> None:
        settings, graph, size = self.settings, self.graph, self.graph.n_rows
        seeds = min(settings.seeds, max(1, int(settings.seed_share * size)))
        masked = np.zeros(size, bool)
        masked[np.argsort(log_scores + noise.gumbel(size))[-seeds:]] = True
        for _ in range(settings.mask_depth - 1):
            masked[graph.columns[masked[graph.rows]]] = True
        kept = self.encoder_graph = normalised(graph.select(~(masked[graph.rows] | masked[graph.columns])))
        masked[noise.rng.integers(size, size=int(settings.sample_rate * size))] = True
        one, other = noise.rng.choice(np.flatnonzero(masked), (2, len(graph)))
        rows, columns = (one, other, np.arange(size), kept.rows), (other, one, np.arange(size), kept.columns)
        self.decoder_graph = Edges.of(binary_matrix(np.concatenate(rows), np.concatenate(columns), (size, size)))

    def propagate(self, encoder: Edges, decoder: Edges) -> Tensor:
        x: Tensor = self.table
        total = x
        for _ in range(self.settings.layers):
            x = self.ops.aggregate(encoder, x)
            total = total + x
        for query, key, value in self.attention:
            logits = self.ops.edge_dots(decoder, x @ query, x @ key, heads=self.settings.heads)
            x = self.ops.aggregate(
                decoder, x @ value, self.ops.edge_softmax(decoder, logits.clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT))
            )
            total = total + x
        return total

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        total = self.settings.l2 * parameter_penalty(self)
        if batch.step % self.settings.refresh_every == 0:
            log_scores = self.log_scores()
            self.refresh(log_scores.detach().cpu().numpy(), noise)
            total = total - log_scores.mean()
        final = self.propagate(self.encoder_graph, self.decoder_graph)
        (users, items), (batch_users, counts) = self.sides(final), batch.anchors[0]
        cross_entropy = (
            log_sum_exp(rows_of(users, batch_users), items, counts) - dots(*batch.from_table(final)[:2]).sum()
        )
        spread = sum(
            log_sum_exp(rows_of(side, nodes), side) / len(nodes)
            for side, (nodes, _) in zip((users, items), batch.anchors, strict=True)
        )
        return total + cross_entropy / len(batch) + self.settings.contrast_weight * spread

    def embeddings(self) -> tuple[Tensor, ...]:
        return self.sides(self.propagate(self.graph, self.graph))
