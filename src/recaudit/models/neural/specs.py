"""Turn a method's name, a preset and a user's settings into a complete description of a run."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from pydantic import ConfigDict, ValidationError

from recaudit.data.dataset import Dataset
from recaudit.errors import RefusedError
from recaudit.evaluation.metrics import MAIN_METRIC, metric_name
from recaudit.evaluation.results import Params
from recaudit.models.methods import neural_method, require_side_data
from recaudit.models.neural.method import Count, Method, Positive, Settings
from recaudit.runs.record import RunSpec
from recaudit.storage import Record, describe_invalid

_HUGGINGBENCH: Params = {
    "learning_rate": 1e-3,
    "batch_size": 4096,
    "eval_every": 3,
    "patience": 5,
    "metric": "sslrec_mrr@5",
}
_LEAST_STEPS_PER_EPOCH = 8
_PAIRS_FOR_FULL_L2 = 15_000


class Training(Record):
    model_config = ConfigDict(allow_inf_nan=False)

    learning_rate: Positive
    batch_size: Count
    eval_every: Count = 1
    patience: Count = 10  # in evaluations
    metric: str = MAIN_METRIC


def method_class(name: str) -> type[Method[Any]]:
    title = neural_method(name).title
    found: type[Method[Any]] = getattr(import_module(f"recaudit.models.neural.{name}"), title)
    return found


def setting_names(name: str) -> list[str]:
    return [*method_class(name).settings_type.model_fields, *Training.model_fields]


def parse_params(name: str, params: Mapping[str, object]) -> tuple[Settings, Training]:
    if unknown := [key for key in params if key not in setting_names(name)]:
        raise RefusedError(f"{name} has no setting {unknown[0]!r}; it has {', '.join(setting_names(name))}")
    try:
        own = {key: value for key, value in params.items() if key not in Training.model_fields}
        settings, training = method_class(name).settings_type.model_validate(own), Training.model_validate(params)
    except ValidationError as error:
        raise RefusedError(f"bad setting for {name}: {describe_invalid(error)}") from None
    return settings, training.model_copy(update={"metric": metric_name(training.metric)})


def _sized_to(dataset: Dataset, method: type[Method[Any]]) -> Params:
    """Small data gives few steps in an epoch, so it gets smaller batches and larger steps."""
    pairs = int(dataset.train.nnz)
    batch_size = min(max(-(-pairs // _LEAST_STEPS_PER_EPOCH), 32), 4096)
    learning_rate = min(max(0.01 * _LEAST_STEPS_PER_EPOCH * batch_size / pairs, 0.001), 0.01)
    sized: Params = {"batch_size": batch_size, "learning_rate": round(learning_rate, 3)}
    if method.l2_shrinks_with_data:
        sized["l2"] = float(
            f"{method.settings_type.model_fields['l2'].default * min(1, _PAIRS_FOR_FULL_L2 / pairs):.1g}"
        )
    return sized


def make_spec(
    name: str, dataset: Dataset, seed: int, preset: str | None = None, given: Mapping[str, object] | None = None
) -> RunSpec:
    require_side_data(name, dataset)
    if preset not in (None, "huggingbench"):
        raise RefusedError(f"unknown preset {preset!r}; the only one is huggingbench")
    base = _sized_to(dataset, method_class(name)) if preset is None else _HUGGINGBENCH | method_class(name).huggingbench
    settings, training = parse_params(name, {**base, **(given or {})})
    return RunSpec(model=name, params=settings.model_dump() | training.model_dump(), seed=seed)
