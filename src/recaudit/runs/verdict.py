"""Was a run long enough? Truncated means that the cap came before patience ran out."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, TypeAlias

from recaudit.runs.logged import LoggedRun
from recaudit.storage import Record

Verdict: TypeAlias = Literal["converged", "truncated", "interrupted", "diverged", "fixed", "unknown"]
CUT_OFF = ("truncated", "interrupted")
_RESTORE_TOLERANCE = 0.01  # relative
_LOG_ROUNDING = 1.5e-4


class Flag(Record):
    kind: Literal["selected-on-test", "restore-mismatch", "identical-curves"]
    message: str


class RunBudget(Record):
    name: str
    source: str
    line: int
    framework: str
    model: str | None
    dataset: str | None
    verdict: Verdict
    reason: str
    best_epoch: int | None  # as the log numbers it
    best_value: float | None
    last_epoch: int | None
    epoch_cap: int | None
    first_epoch: int
    patience: int | None
    metric: str | None
    assumed: tuple[str, ...]
    flags: tuple[Flag, ...]
    curve: tuple[tuple[int, float], ...]
    test: dict[str, float]


def _best(run: LoggedRun) -> tuple[int | None, float | None]:
    if run.best_epoch is not None or not run.curve:
        return run.best_epoch, dict(run.curve).get(run.best_epoch or 0)
    sign = 1 if run.higher_is_better else -1
    return max(run.curve[:: -1 if run.last_tie_wins else 1], key=lambda point: sign * point[1])


def _limits(run: LoggedRun, cap: int | None, patience: int | None) -> tuple[int | None, int | None, list[str]]:
    """Flags first, then the log, then the framework's defaults."""
    assumed = [
        f"{what} {value}, as given" for what, value in (("cap", cap), ("patience", patience)) if value is not None
    ]
    cap, patience = cap or run.cap, run.patience if patience is None else patience
    if cap is None and run.finished and not run.stopped_early and run.last_epoch is not None:
        cap = run.last_epoch + 1 - run.first_epoch
        assumed.append(f"cap {cap}, because the log closes there without an early stop")
    if cap is None and run.default_cap is not None and (run.last_epoch or 0) < run.default_cap:
        cap = run.default_cap
        assumed.append(f"cap {cap}, {run.framework}'s usual one")
    if patience is None and run.default_patience is not None and not run.fixed:
        patience = run.default_patience
        assumed.append(f"patience {patience}, {run.framework}'s default")
    return cap, patience, assumed


def _reached(run: LoggedRun, cap: int) -> bool:
    gaps = [later[0] - earlier[0] for earlier, later in pairwise(run.curve)]
    # Where only evaluations are logged, the last one can lie up to a step before the cap.
    silent = (run.step or max(gaps, default=1)) - 1 if run.curve and run.curve[-1][0] == run.last_epoch else 0
    return run.last_epoch is not None and run.last_epoch + silent >= cap - 1 + run.first_epoch


def _decide(
    run: LoggedRun, best: int | None, cap: int | None, patience: int | None, stated: bool
) -> tuple[Verdict, str]:
    since = sum(epoch > best for epoch, _ in run.curve) if best is not None else 0
    needed = None if patience is None else patience + run.extra_patience
    ended = run.finished is not False and (cap is None or _reached(run, cap))
    if run.diverged:
        return "diverged", "a loss or score became NaN or infinite"
    if (run.stopped_early and not stated) or (needed is not None and since >= needed):
        return "converged", f"patience ran out: {since} evaluations without a gain followed the best"
    if run.last_epoch is None and run.cap is None:
        return "unknown", "the log has no epochs"
    if run.stopped_early:
        return (
            "truncated",
            f"it stopped early after {since} evaluations without a gain, where the given patience asks for {needed}",
        )
    if not ended or (cap is None and run.default_cap is not None and not run.finished):
        where = "before its first epoch" if run.last_epoch is None else f"at epoch {run.last_epoch}"
        return "interrupted", f"the log ends {where}, with no sign that the run finished"
    if run.fixed and patience is None:
        return (
            "fixed",
            "early stopping was off, so the last epoch's model was tested"
            + ", and it was still improving" * (len(run.curve) > 1 and not since),
        )
    if best is None:
        return "unknown", "the log has no validation scores"
    if needed is not None:
        ending = "the cap came" if cap is not None else "the curve ends, at what was taken for its cap,"
        return (
            "truncated",
            f"{ending} after {since} of the {needed} evaluations without a gain that would have stopped it",
        )
    if cap is not None and not since:
        return "truncated", "the cap came while the score was at its best"
    return "unknown", f"{since} evaluations followed the best; give --patience" + " and --epoch-cap" * (cap is None)


def _name(run: LoggedRun, runs: Sequence[LoggedRun]) -> str:
    """The model and data, with whichever settings tell this run from its siblings."""
    siblings = [other for other in runs if (other.model, other.dataset) == (run.model, run.dataset)]
    telling = [
        f"{key}={value}"
        for key, value in run.settings.items()
        if any(other.settings.get(key) != value for other in siblings)
    ]
    base = " on ".join(filter(None, (run.model, run.dataset))) or run.source.rsplit("/", 1)[-1]
    return base + f" ({', '.join(telling)})" * bool(telling)


def _flags(run: LoggedRun, best_value: float | None, runs: Sequence[LoggedRun]) -> list[Flag]:
    flags = []
    if run.on_test and not run.fixed:
        flags.append(
            Flag(kind="selected-on-test", message="the epoch was chosen on test data, so the test score is optimistic")
        )
    if (
        run.restored is not None
        and best_value is not None
        and abs(run.restored - best_value) > max(_LOG_ROUNDING, _RESTORE_TOLERANCE * abs(best_value))
    ):
        message = (
            f"the restored model scores {run.restored:.4f} where the selected one scored {best_value:.4f}, "
            "so another model was tested"
        )
        flags.append(Flag(kind="restore-mismatch", message=message))
    twins = [
        other
        for other in runs
        if len(run.curve) > 1 and (other.model, other.dataset, other.curve) == (run.model, run.dataset, run.curve)
    ]
    if idle := sorted(
        {key for other in twins for key, value in other.settings.items() if run.settings.get(key) != value}
    ):
        flags.append(
            Flag(
                kind="identical-curves",
                message=f"{len(twins)} runs have identical curves, so {' and '.join(idle)} had no effect",
            )
        )
    return flags


def judge(runs: Sequence[LoggedRun], cap: int | None = None, patience: int | None = None) -> list[RunBudget]:
    judged = []
    for run in runs:
        (best, value), (own_cap, own_patience, assumed) = _best(run), _limits(run, cap, patience)
        verdict, reason = _decide(run, best, own_cap, own_patience, stated=patience is not None)
        judged.append(
            RunBudget(
                name=_name(run, runs),
                source=run.source,
                line=run.line,
                framework=run.framework,
                model=run.model,
                dataset=run.dataset,
                verdict=verdict,
                reason=reason,
                best_epoch=best,
                best_value=value,
                last_epoch=run.last_epoch,
                epoch_cap=own_cap,
                first_epoch=run.first_epoch,
                patience=own_patience,
                metric=run.metric,
                assumed=tuple(assumed),
                flags=tuple(_flags(run, value, runs)),
                curve=tuple(run.curve),
                test={name: figure for name, figure in run.test.items() if abs(figure) < float("inf")},
            )
        )
    return judged


def unequal_comparisons(runs: Sequence[RunBudget]) -> list[str]:
    """Runs whose logs do not name their data may have used the same, so they are set beside all others."""
    named = {run.dataset for run in runs} - {None}
    groups: dict[str | None, list[RunBudget]] = defaultdict(list)
    for run in runs:
        for dataset in [run.dataset] if run.dataset is not None or not named else sorted(map(str, named)):
            groups[dataset].append(run)
    warnings = []
    for dataset, group in groups.items():
        short, full = ([run for run in group if run.verdict == verdict] for verdict in ("truncated", "converged"))
        if short and full:
            scope = (
                f"on {dataset}"
                if dataset is not None and all(run.dataset for run in short + full)
                else "if they used the same data"
            )
            warnings.append(
                f"{len(short)} truncated and {len(full)} converged, such as {short[0].name} and {full[0].name}: "
                f"{scope}, comparing them is unfair to the truncated"
            )
    return warnings
