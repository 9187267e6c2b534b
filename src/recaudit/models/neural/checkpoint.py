"""A run's whole state as safetensors bytes: parameters, best parameters, optimisers, random state and history."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from recaudit.errors import InputError
from recaudit.runs.record import Evaluation, RunSpec
from recaudit.storage import Record, parse_versioned

CHECKPOINT_FORMAT = 1


class History(Record):
    format: int = CHECKPOINT_FORMAT
    spec: RunSpec
    data_checksum: str
    epoch: int = 0
    curve: tuple[Evaluation, ...] = ()
    ended: Literal["patience", "diverged"] | None = None
    seconds: float = 0
    random_state: str = ""

    @property
    def best(self) -> Evaluation | None:
        """A tie is no improvement."""
        return max(self.curve, key=lambda point: point.value, default=None)


def pack(history: History, groups: Mapping[str, Mapping[str, Tensor]]) -> bytes:
    tensors = {
        f"{group}/{name}": t.detach().cpu().contiguous() for group, named in groups.items() for name, t in named.items()
    }
    return save(tensors, {"history": history.model_dump_json()})


def unpack(content: bytes, source: str) -> tuple[History, dict[str, dict[str, Tensor]]]:
    try:
        tensors = load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]["history"]
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"is damaged or not a recaudit checkpoint ({error})", source) from None
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    return parse_versioned(History, header, source, CHECKPOINT_FORMAT), groups


def optimiser_tensors(optimisers: Sequence[torch.optim.Optimizer]) -> dict[str, Tensor]:
    return {
        f"{which}.{parameter}.{name}": tensor
        for which, optimiser in enumerate(optimisers)
        for parameter, state in optimiser.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def restore_optimisers(optimisers: Sequence[torch.optim.Optimizer], tensors: Mapping[str, Tensor]) -> None:
    states: list[dict[int, Any]] = [{} for _ in optimisers]
    for key, tensor in tensors.items():
        which, parameter, name = key.split(".")
        states[int(which)].setdefault(int(parameter), {})[name] = tensor.clone()
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
