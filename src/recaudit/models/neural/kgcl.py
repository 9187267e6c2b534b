"""KGCL (Yang et al., SIGIR 2022): items whose facts are stable keep more interactions in two contrasted views."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn import functional

from recaudit.data.arrays import Array, contains, pair_codes
from recaudit.models.neural.blocks import batch_penalty, bpr, dots, dropped_unit, info_nce, layer_sum, thinned
from recaudit.models.neural.edges import Edges, adjacency
from recaudit.models.neural.method import Batch, Count, DropRate, KeepRate, Method, Positive, Settings, Weight
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import rows_of

_VIEW_SHARE, _LEAST_STABILITY, _MOST_KEPT = 0.5, 0.3, 0.95
_TRANSE_BATCH, _TRANSE_L2 = 4096, 1e-3


class KGCLSettings(Settings):
    graph_layers: Count = 2
    neighbours: Count = 15
    self_term: bool = True
    keep_rate: KeepRate = 0.5
    dropout: DropRate = 0.1
    view_keep_rate: KeepRate = 0.7
    temperature: Positive = 0.2
    contrast_weight: Weight = 0.01
    transe: bool = False
    l2: Weight = 1e-5


class KGCL(Method[KGCLSettings]):
    settings_type = KGCLSettings
    huggingbench = {"self_term": False, "view_keep_rate": 0.95, "contrast_weight": 0.1, "batch_size": 1024}

    def build(self, noise: Noise) -> None:
        width = self.settings.width
        self.all_facts, types = self.knowledge_graph()
        facts = self.all_facts
        self.users, self.entities, self.relations = (
            nn.Parameter(noise.normal(n, width, 0.1)) for n in (self.n_users, facts.n_rows, types)
        )
        self.attention = noise.linear(2 * width, width)
        self.facts = facts.select(
            noise.subsets(facts.rows, facts.degrees, np.minimum(facts.degrees, self.settings.neighbours))
        )
        self.graph = adjacency(self.dataset.train)

    def logits(self, hop: Edges, heads: Tensor, x: Tensor) -> Tensor:
        """⟨f([xₕ, xₜ]), wᵣ⟩ as three terms, which spares a matrix product per edge."""
        for_heads, for_tails = (self.relations @ self.attention.weight).chunk(2, dim=1)
        by_type = replace(hop, columns=hop.types, n_columns=len(self.relations))
        bias = rows_of(self.relations @ self.attention.bias, hop.types)[:, None]
        return (
            self.ops.edge_dots(by_type, heads, for_heads)
            + self.ops.edge_dots(hop, torch.ones_like(heads), x, for_tails)
            + bias
        )

    def items(self, kept: Array | None, noise: Noise | None) -> Tensor:
        nodes, rounds = self.facts.hops(np.arange(self.n_items), self.settings.graph_layers, kept)
        x = rows_of(self.entities, nodes)
        for hop in rounds:
            heads = x[: hop.n_rows]
            x = self.ops.aggregate(
                hop, x, self.ops.edge_softmax(hop, functional.leaky_relu(self.logits(hop, heads, x), 0.2))
            )
            x = dropped_unit(self.ops, x + heads if self.settings.self_term else x, nodes, noise, self.settings.dropout)
        return x

    def encode(self, kept: Array | None, graph: Edges, noise: Noise | None, rows: Array | None = None) -> Tensor:
        table = torch.cat([self.users, self.items(kept, noise)])
        return layer_sum(self.ops, graph, table, self.settings.layers, rows) / (self.settings.layers + 1)

    def start_epoch(self, noise: Noise) -> None:
        subsets = [noise.subset(len(self.facts), _VIEW_SHARE) for _ in range(2)]
        with torch.no_grad():
            stability = dots(*(self.items(kept, None) for kept in subsets)).exp().cpu().numpy()
        stability = np.maximum((stability - stability.min()) / max(np.ptp(stability), 1e-6), _LEAST_STABILITY)
        keep = np.minimum(self.settings.view_keep_rate * stability / stability.mean(), _MOST_KEPT)
        likes = Edges.of(self.dataset.train)
        self.views = [
            (kept, adjacency(likes.select(noise.bernoulli(len(likes), keep[likes.columns])).matrix()))
            for kept in subsets
        ]

    def loss(self, batch: Batch, noise: Noise) -> Tensor:
        settings, unit = self.settings, self.ops.unit_rows
        kept, graph = noise.subset(len(self.facts), settings.keep_rate), thinned(self.graph, noise, settings.keep_rate)
        samples = batch.from_nodes(self.encode(kept, graph, noise, batch.nodes))
        users, items = (nodes for nodes, _ in batch.anchors)
        anchors = unit(self.encode(*self.views[0], noise, np.concatenate([users, items + self.n_users])))
        keys = self.sides(unit(self.encode(*self.views[1], noise)))
        contrast = sum(
            info_nce(side, others, nodes, settings.temperature, counts)
            for side, others, (nodes, counts) in zip(
                (anchors[: len(users)], anchors[len(users) :]), keys, batch.anchors, strict=True
            )
        )
        return bpr(*samples).sum() + settings.l2 * batch_penalty(*samples) + settings.contrast_weight * contrast

    def second_phase(self, noise: Noise) -> Iterator[Tensor]:
        """TransE on the whole graph, if it is switched on."""
        if not self.settings.transe:
            return
        facts = self.all_facts
        slots = (pl.Series(pair_codes(facts.rows, facts.types)).rank("dense") - 1).to_numpy()
        known = np.sort(pair_codes(slots, facts.columns))
        open_slot = np.bincount(slots) < facts.n_rows  # a head and type that reach every entity have no negative
        size = min(_TRANSE_BATCH, int(np.count_nonzero(facts.degrees)))
        for _ in range(len(facts) // size):
            heads = noise.rng.choice(np.flatnonzero(facts.degrees), size, replace=False)
            edges = facts.starts[heads] + noise.rng.integers(facts.degrees[heads])

            def true(at: Array, tails: Array, slot: Array = slots[edges]) -> Array:
                return np.asarray(contains(known, pair_codes(slot[at], tails)) & open_slot[slot[at]])

            nodes = np.concatenate([heads, facts.columns[edges], noise.redrawn(size, facts.n_rows, true)])
            (head, tail, false), relation = (
                rows_of(self.entities, nodes).chunk(3),
                rows_of(self.relations, facts.types[edges]),
            )
            margin = (head + relation - tail).square().sum(1) - (head + relation - false).square().sum(1)
            yield functional.softplus(margin).mean() + _TRANSE_L2 * batch_penalty(head, relation, tail, false)

    def embeddings(self) -> tuple[Tensor, ...]:
        return self.sides(self.encode(None, self.graph, None))
