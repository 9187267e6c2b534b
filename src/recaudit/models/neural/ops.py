"""Differentiable message passing, twice over: in plain PyTorch for any device, and on Numba kernels for a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recaudit import jit
from recaudit.data.arrays import Array
from recaudit.models.neural import kernels
from recaudit.models.neural.edges import Edges

_MOST_SCATTER_THREADS = 8  # each of them reads every edge


def like(values: Array, other: Tensor) -> Tensor:
    return torch.as_tensor(values).to(other.device, other.dtype)


def rows_of(table: Tensor, rows: Array) -> Tensor:
    """table[rows], in the form whose gradient is summed in a fixed order."""
    return table.index_select(0, torch.as_tensor(rows, dtype=torch.int64, device=table.device))


class PlainOps:
    """Gather a row per edge, then scatter. `values` have a column per attention head and replace the edges' weights."""

    def aggregate(
        self, edges: Edges, x: Tensor, values: Tensor | None = None, relations: Tensor | None = None
    ) -> Tensor:
        """out[h] = Σ value · relation ⊙ x[t] over the edges of row h."""
        messages = rows_of(x, edges.columns)
        if relations is not None:
            messages = messages * rows_of(relations, edges.types)
        if values is None and len(edges.weights):
            values = like(edges.weights, x)[:, None]
        if values is not None:
            messages = (torch.unflatten(messages, 1, (values.shape[1], -1)) * values[:, :, None]).flatten(1)
        return self._row_sums(edges, messages)

    def edge_dots(self, edges: Edges, a: Tensor, x: Tensor, relations: Tensor | None = None, heads: int = 1) -> Tensor:
        """out[e] = ⟨a[h], relation ⊙ x[t]⟩ for each head."""
        products = rows_of(a, edges.rows) * rows_of(x, edges.columns)
        if relations is not None:
            products = products * rows_of(relations, edges.types)
        return torch.unflatten(products, 1, (heads, -1)).sum(2)

    def edge_softmax(self, edges: Edges, logits: Tensor) -> Tensor:
        rows = torch.as_tensor(edges.rows, dtype=torch.int64, device=logits.device)[:, None].expand_as(logits)
        highest = logits.new_full((edges.n_rows, logits.shape[1]), -torch.inf).scatter_reduce(
            0, rows, logits.detach(), "amax"
        )
        powers = (logits - rows_of(highest, edges.rows)).exp()
        return powers / rows_of(self._row_sums(edges, powers), edges.rows)

    def unit_rows(self, x: Tensor, kept: Array | None = None) -> Tensor:
        """Normalise rows after dropout, whose rescaling would cancel. A zero row stays zero and passes no gradient."""
        x = x if kept is None else x * like(kept, x)
        return functional.normalize(x, dim=1) * x.detach().ne(0).any(1, keepdim=True)

    @staticmethod
    def _row_sums(edges: Edges, messages: Tensor) -> Tensor:
        rows = torch.as_tensor(edges.rows, dtype=torch.int64, device=messages.device)
        return messages.new_zeros((edges.n_rows, messages.shape[1])).index_add(0, rows, messages)


def _array(tensor: Tensor) -> Array:
    return tensor.detach().contiguous().numpy()


def _empty(*shape: int) -> Array:
    return np.empty(shape, np.float32)  # NumPy asks for huge pages, which makes large temporaries far cheaper


class _Terms:
    """The operands of the sum that `kernels` differentiates."""

    def __init__(self, edges: Edges, x: Tensor, relations: Tensor | None) -> None:
        self.edges, self.x = edges, _array(x)
        self.w = np.ones((1, x.shape[1]), np.float32) if relations is None else _array(relations)
        self.pattern = edges.starts, edges.columns, edges.types[: 0 if relations is None else None]

    def by_a(self, values: Array, x: Array) -> Tensor:
        out = _empty(self.edges.n_rows, x.shape[1])
        kernels.gather(*self.pattern, values, x, self.w, out)
        return torch.from_numpy(out)

    def by_x(self, values: Array, a: Array) -> Tensor:
        sample = np.sort(self.edges.columns[:: len(self.edges) // 1000 + 1])
        lanes = min(jit.thread_count(), _MOST_SCATTER_THREADS) if len(sample) else 1
        cuts = np.array([0, *sample[np.arange(1, lanes) * len(sample) // lanes], len(self.x)], np.int64)
        out = _empty(*self.x.shape)
        kernels.scatter(*self.pattern, values, a, self.w, cuts, out)
        return torch.from_numpy(out)

    def by_values(self, a: Array, heads: int) -> Tensor:
        out = _empty(len(self.edges), heads)
        kernels.edge_dots(*self.pattern, a, self.x, self.w, out)
        return torch.from_numpy(out)

    def by_relations(self, values: Array, a: Array) -> Tensor:
        out = np.zeros((16, *self.w.shape), np.float32)
        kernels.type_sums(*self.pattern, values, a, self.x, out)
        return torch.from_numpy(out.sum(axis=0))


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, x: Tensor, values: Tensor | None, relations: Tensor | None) -> Tensor:
        terms = ctx.terms = _Terms(edges, x, relations)
        ctx.values = edges.weights.reshape(-1, 1) if values is None else _array(values)
        ctx.symmetric = edges.symmetric and values is None and relations is None
        return terms.by_a(ctx.values, terms.x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        terms, values, a, needed = ctx.terms, ctx.values, _array(gradient), ctx.needs_input_grad
        return (
            None,
            (terms.by_a if ctx.symmetric else terms.by_x)(values, a) if needed[1] else None,
            terms.by_values(a, values.shape[1]) if needed[2] else None,
            terms.by_relations(values, a) if needed[3] else None,
        )


class _EdgeDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, a: Tensor, x: Tensor, relations: Tensor | None, heads: int) -> Tensor:
        terms = ctx.terms = _Terms(edges, x, relations)
        ctx.a = _array(a)
        return terms.by_values(ctx.a, heads)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        terms, values, needed = ctx.terms, _array(gradient), ctx.needs_input_grad
        return (
            None,
            terms.by_a(values, terms.x) if needed[1] else None,
            terms.by_x(values, ctx.a) if needed[2] else None,
            terms.by_relations(values, ctx.a) if needed[3] else None,
            None,
        )


class _EdgeSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, logits: Tensor) -> Tensor:
        ctx.starts, ctx.shares = edges.starts, _empty(*logits.shape)
        kernels.subtract_row_max(edges.starts, _array(logits), ctx.shares)
        shares = torch.from_numpy(ctx.shares).exp_()
        kernels.divide_by_row_sum(edges.starts, ctx.shares)
        return shares

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        out = _empty(*gradient.shape)
        kernels.softmax_gradient(ctx.starts, ctx.shares, _array(gradient), out)
        return None, torch.from_numpy(out)


class _UnitRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, kept: Array) -> Tensor:
        ctx.saved = unit, _, inverse_lengths = _empty(*x.shape), kept, _empty(len(x))
        kernels.unit_rows(_array(x), kept, unit, inverse_lengths)
        return torch.from_numpy(unit)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        out = _empty(*gradient.shape)
        unit, kept, inverse_lengths = ctx.saved
        kernels.unit_rows_gradient(unit, kept, inverse_lengths, _array(gradient), out)
        return torch.from_numpy(out), None


def apply(function: Any, *arguments: object) -> Tensor:
    """Call an autograd function, whose `apply` has no type information."""
    result: Tensor = function.apply(*arguments)
    return result


class KernelOps(PlainOps):
    def aggregate(
        self, edges: Edges, x: Tensor, values: Tensor | None = None, relations: Tensor | None = None
    ) -> Tensor:
        return apply(_Aggregate, edges, x, values, relations)

    def edge_dots(self, edges: Edges, a: Tensor, x: Tensor, relations: Tensor | None = None, heads: int = 1) -> Tensor:
        return apply(_EdgeDots, edges, a, x, relations, heads)

    def edge_softmax(self, edges: Edges, logits: Tensor) -> Tensor:
        return apply(_EdgeSoftmax, edges, logits)

    def unit_rows(self, x: Tensor, kept: Array | None = None) -> Tensor:
        return apply(_UnitRows, x, np.ones((1, x.shape[1]), np.uint8) if kept is None else kept)
