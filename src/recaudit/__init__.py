"""Audit offline recommender benchmarks. The names in `__all__` are the whole public surface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recaudit.api.audits import audit, demo, render
    from recaudit.api.baselines import baseline, evaluate, recommend
    from recaudit.api.files import check, repair, split
    from recaudit.api.inputs import from_frames, read
    from recaudit.api.training import budget, study, train
    from recaudit.checks.finding import Finding
    from recaudit.data.dataset import Dataset
    from recaudit.data.release import Bundle, Release
    from recaudit.errors import InputError, MissingExtraError, RecauditError, RefusedError
    from recaudit.report.results import (
        AuditResult,
        BaselineResult,
        BudgetResult,
        CheckResult,
        RecommendResult,
        RepairResult,
        SplitResult,
        StudyResult,
        TrainResult,
    )

__all__ = [
    "AuditResult", "BaselineResult", "BudgetResult", "Bundle", "CheckResult", "Dataset", "Finding", "InputError",
    "MissingExtraError", "RecauditError", "RecommendResult", "RefusedError", "Release", "RepairResult", "SplitResult",
    "StudyResult", "TrainResult", "audit", "baseline", "budget", "check", "demo", "evaluate", "from_frames", "read",
    "recommend", "render", "repair", "split", "study", "train",
]  # fmt: skip

# Searched in this order on first use, so that `recaudit --help` imports no numerical library.
_HOMES = ("errors", "api.inputs", "api.files", "report.results", "api.baselines", "api.training", "api.audits")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("recaudit")
    for home in _HOMES if name in __all__ else ():
        if (found := getattr(import_module(f"recaudit.{home}"), name, None)) is not None:
            return found
    raise AttributeError(f"module 'recaudit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
