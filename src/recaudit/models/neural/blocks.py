"""Losses and propagation that several methods share."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recaudit.data.arrays import Array
from recaudit.models.neural.edges import Edges
from recaudit.models.neural.noise import Noise
from recaudit.models.neural.ops import PlainOps, apply, like, rows_of

_LOGITS_AT_ONCE = 2**23
_SMALLEST_EXPONENT = -60  # below this, powers become denormal numbers, which multiply very slowly


def dots(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(1)


def bpr(users: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
    """One loss per sample."""
    return functional.softplus(dots(users, negatives - positives))


class _SquaredNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        ctx.save_for_backward(tensor)
        return tensor.flatten() @ tensor.flatten()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        result: Tensor = ctx.saved_tensors[0] * (2 * gradient)
        return result


def parameter_penalty(module: nn.Module) -> Tensor:
    return torch.stack([apply(_SquaredNorm, parameter) for parameter in module.parameters()]).sum()


def batch_penalty(*embeddings: Tensor) -> Tensor:
    return torch.stack([rows.square().sum() for rows in embeddings]).sum() / (2 * len(embeddings[0]))


def soft_unit(x: Tensor) -> Tensor:
    return x * (x.square().sum(1, keepdim=True) + 1e-8).rsqrt()


def dropped_unit(ops: PlainOps, x: Tensor, nodes: Array, noise: Noise | None, rate: float) -> Tensor:
    """Dropout while training, then unit rows. The rows of x are the first of `nodes`."""
    return ops.unit_rows(x, None if noise is None else noise.dropout(nodes[: len(x)], x.shape[1], rate))


def dropped(x: Tensor, noise: Noise, rate: float) -> Tensor:
    kept = noise.dropout(np.arange(len(x)), x.shape[1], rate)
    return x if kept is None else x * like(kept, x).div_(1 - rate)


def thinned(edges: Edges, noise: Noise, keep: float, rescale: bool = True) -> Edges:
    """Keep each directed edge with probability `keep`."""
    if keep == 1:
        return edges
    kept = edges.select(noise.bernoulli(len(edges), keep))
    return kept.scaled(1 / keep) if rescale else kept


def layer_sum(ops: PlainOps, edges: Edges, table: Tensor, layers: int, rows: Array | None = None) -> Tensor:
    """Σ Aˡ·table for l = 0…layers, at the given rows. Horner's rule leaves the last product to those rows alone."""
    total = table
    for _ in range(layers - 1):
        total = ops.aggregate(edges, total).add_(table)
    return ops.aggregate(edges.select(rows=rows), total) + (table if rows is None else rows_of(table, rows))


def relational_items(
    ops: PlainOps,
    edges: Edges,
    kept: Array | None,
    entities: Tensor,
    relations: Tensor,
    n_items: int,
    layers: int,
    noise: Noise | None,
    dropout: float,
) -> list[Tensor]:
    """The item rows of each layer of xₕ ← unit(Σ relation ⊙ xₜ), from layer 0. A mean would cancel in the unit."""
    nodes, rounds = edges.hops(np.arange(n_items), layers, kept)
    x = rows_of(entities, nodes)
    items = [x[:n_items]]
    for hop in rounds:
        x = dropped_unit(ops, ops.aggregate(hop, x, relations=relations), nodes, noise, dropout)
        items.append(x[:n_items])
    return items


class _LogSumExp(torch.autograd.Function):
    """The weights are known beforehand, so one pass over the logits, in chunks, gives the gradients too."""

    @staticmethod
    def forward(ctx: Any, anchors: Tensor, keys: Tensor, weights: Tensor) -> Tensor:
        total, by_anchors, by_keys = anchors.new_zeros(()), torch.zeros_like(anchors), torch.zeros_like(keys)
        spread = 2 * anchors.norm(dim=1).max() * keys.norm(dim=1).max()
        step = max(1, _LOGITS_AT_ONCE // len(keys))
        buffer = anchors.new_empty((min(step, len(anchors)), len(keys)))
        for start in range(0, len(anchors), step):
            chunk, weight, gradient = (part[start : start + step] for part in (anchors, weights, by_anchors))
            logits = torch.mm(chunk, keys.T, out=buffer[: len(chunk)])
            highest = logits.amax(1, keepdim=True)
            logits.sub_(highest)
            if spread > -_SMALLEST_EXPONENT:
                logits.clamp_(min=_SMALLEST_EXPONENT)
            sums = logits.exp_().sum(1, keepdim=True)
            total += weight @ (highest + sums.log()).squeeze(1)
            scale = weight[:, None] / sums
            if ctx.needs_input_grad[0]:
                torch.mm(logits, keys, out=gradient).mul_(scale)
            by_keys.addmm_(logits.T, chunk * scale)
        ctx.gradients = by_anchors, by_keys
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return ctx.gradients[0] * gradient, ctx.gradients[1] * gradient, None


def log_sum_exp(anchors: Tensor, keys: Tensor, weights: Array | None = None) -> Tensor:
    """Σₐ weightₐ · ln Σₖ exp⟨anchor, key⟩."""
    return apply(
        _LogSumExp, anchors, keys, anchors.new_ones(len(anchors)) if weights is None else like(weights, anchors)
    )


def info_nce(anchors: Tensor, keys: Tensor, own: Array, temperature: float, counts: Array | None = None) -> Tensor:
    """The summed loss for unit vectors; anchor a's positive is key own[a], and it stands for counts[a] samples."""
    anchors = anchors / temperature
    positives = dots(anchors, rows_of(keys, own))
    return log_sum_exp(anchors, keys, counts) - (positives if counts is None else positives * like(counts, keys)).sum()
