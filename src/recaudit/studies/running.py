"""Carry out a plan: what the store lacks is run, and what the cap ended is extended."""

import hashlib
from collections import Counter, deque
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import closing

from recaudit.data.dataset import Dataset
from recaudit.errors import RefusedError
from recaudit.features.text import joined_text
from recaudit.machine import GIB, versions
from recaudit.models.linear.selection import Options, select
from recaudit.progress import Progress, duration
from recaudit.runs.record import RunRecord
from recaudit.storage import write_file
from recaudit.studies.executors import Executor, LocalExecutor, Pending, RayExecutor, Resources
from recaudit.studies.plan import Plan, Task, run_key
from recaudit.studies.store import Outcome, Store
from recaudit.studies.worker import Job

_BYTES_PER_NODE = 8_000  # tables, gradients, Adam's moments and a step's layers, at the default width


def _bytes_per_run(tasks: list[Task]) -> int:
    nodes = (d.n_users + (d.facts.n_entities if d.facts else d.n_items) for d in (task.dataset for task in tasks))
    return GIB + _BYTES_PER_NODE * max(nodes, default=0)


def _next_cap(plan: Plan, store: Store, task: Task) -> int | None:
    for cap in plan.caps:
        if (outcome := store.find(task.key, cap)) is None:
            return cap
        if outcome.record.stopped != "cap":
            break
    return None


def _estimate(plan: Plan, todo: list[tuple[Task, int]], resources: Resources) -> str:
    from recaudit.models.neural.trainer import Run

    per_epoch: dict[tuple[str, str | None], float] = {}
    for task, _ in todo:
        if (task.spec.model, task.graph) not in per_epoch:
            try:
                per_epoch[task.spec.model, task.graph] = Run(task.dataset, task.spec).seconds_per_epoch()
            except (RefusedError, MemoryError):  # the run itself will fail and be recorded
                per_epoch[task.spec.model, task.graph] = 0
    jobs = resources.local_jobs(_bytes_per_run(plan.tasks))
    epoch = sum(per_epoch[task.spec.model, task.graph] for task, _ in todo) / min(jobs, len(todo)) / resources.threads
    extended = f", and {duration(epoch * plan.caps[-1])} if all go on to {plan.caps[-1]}" * (len(plan.caps) > 1)
    return (
        f"time: about {duration(epoch * plan.caps[0])} on this machine's CPU, {jobs} at once, "
        f"if all run to epoch {plan.caps[0]}{extended}; early stops shorten it"
    )


def describe(plan: Plan, store: Store, resources: Resources) -> list[str]:
    todo = [(task, cap) for task in plan.tasks if (cap := _next_cap(plan, store, task)) is not None]
    lines = [
        (
            f"plan: {len(plan.tasks)} runs, of which {len(plan.tasks) - len(todo)} are stored; "
            f"seeds {', '.join(map(str, plan.settings.seeds))}"
        )
    ]
    for (graph, variant), count in Counter((task.graph, task.variant) for task in plan.tasks).items():
        models = dict.fromkeys(task.spec.model for task in plan.tasks if (task.graph, task.variant) == (graph, variant))
        lines.append(f"  {f'{graph}, {variant}' if graph else 'no graph'}: {count} runs of {', '.join(models)}")
    lines += [f"  closed form: {', '.join(plan.baselines)}"] * bool(plan.baselines)
    return [*lines, *([_estimate(plan, todo, resources)] if todo else [])]


def _side_checksum(dataset: Dataset) -> str:
    digest = hashlib.sha256(dataset.checksum.encode())
    digest.update(b"" if dataset.text is None else joined_text(dataset.text).str.join("\0").item().encode())
    digest.update(b"" if dataset.features is None else dataset.features.tobytes())
    return digest.hexdigest()


def _closed_form(plan: Plan, store: Store, name: str, checksum: str, progress: Progress) -> Outcome:
    dataset, settings = plan.baseline_data, plan.settings
    key = run_key(name, checksum, settings.mask, settings.metric, dataset.carved)
    if (outcome := store.find(key, None)) is None:
        scored = select(name, dataset, Options(metric=settings.metric, mask=settings.mask, solver="auto"), progress)[0]
        record = RunRecord(
            **dict(scored.result),
            seed=settings.split_seed,
            dataset=dataset.name,
            data_checksum=checksum,
            stopped="closed form",
            versions=versions(),
        )
        store.keep(key, outcome := Outcome(record, scored.users))
    return outcome


def _labelled(outcome: Outcome, task: Task) -> Outcome:
    return Outcome(outcome.record.model_copy(update={"graph": task.graph, "variant": task.variant}), outcome.users)


def _collect(pending: Pending, task: Task, cap: int, store: Store) -> Outcome:
    try:
        outcome, checkpoint = pending.result()
    except Exception as error:  # whatever went wrong in one run, the others go on
        cause = f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[-1]}"
        record = RunRecord(
            model=task.spec.model,
            params=task.spec.params,
            valid={},
            test={},
            seed=task.spec.seed,
            dataset=task.dataset.name,
            data_checksum=task.dataset.checksum,
            epoch_cap=cap,
            stopped="failed",
            notes=(cause,),
        )
        outcome, checkpoint = Outcome(record, {}), None
    outcome = _labelled(outcome, task)
    store.keep(task.key, outcome)
    if checkpoint is not None:
        write_file(store.checkpoint_path(task.key), checkpoint)
    return outcome


def _run_missing(plan: Plan, store: Store, resources: Resources, progress: Progress) -> dict[tuple[str, int], Outcome]:
    """Returns the failures, which the store records but does not count as done."""
    distinct = {task.key: task for task in plan.tasks}.values()
    queue = deque((task, cap) for task in distinct if (cap := _next_cap(plan, store, task)) is not None)
    failures: dict[tuple[str, int], Outcome] = {}
    if not queue:
        return failures
    executor: Executor = (
        RayExecutor(resources) if resources.ray else LocalExecutor(resources.local_jobs(_bytes_per_run(plan.tasks)))
    )
    running: dict[Pending, tuple[Task, int]] = {}
    with closing(executor), progress.task("runs", len(queue)) as advance:
        while queue or running:
            while queue and len(running) < executor.slots:
                task, cap = queue.popleft()
                path = store.checkpoint_path(task.key)
                job = Job(
                    task.spec,
                    cap,
                    task.mask,
                    task.metric,
                    resources.device,
                    resources.threads,
                    path.read_bytes() if path.exists() else None,
                    path,
                )
                running[executor.submit(task.dataset, job)] = task, cap
            for pending in wait(running, return_when=FIRST_COMPLETED).done:
                task, cap = running.pop(pending)
                outcome = _collect(pending, task, cap, store)
                if outcome.record.stopped == "failed":
                    failures[task.key, cap] = outcome
                    progress.say(f"{task.label} failed and will be tried again next time: {outcome.record.notes[0]}")
                elif (further := _next_cap(plan, store, task)) is not None:
                    queue.appendleft((task, further))
                    continue
                advance()
    return failures


def carry_out(plan: Plan, store: Store, resources: Resources, progress: Progress) -> list[Outcome]:
    """An outcome per run, and a second for each run that was extended."""
    checksum = _side_checksum(plan.baseline_data)
    outcomes = [_closed_form(plan, store, name, checksum, progress) for name in plan.baselines]
    failures = _run_missing(plan, store, resources, progress)
    for task in plan.tasks:
        for cap in plan.caps:
            outcomes.append(_labelled(store.find(task.key, cap) or failures[task.key, cap], task))
            if outcomes[-1].record.stopped != "cap":
                break
    return outcomes
