"""One run, in a worker process or on a Ray node. It needs nothing but its arguments."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from recaudit.data.dataset import Dataset
from recaudit.evaluation.ranking import as_mask
from recaudit.runs.record import RunSpec
from recaudit.storage import write_file
from recaudit.studies.store import Outcome


@dataclass(frozen=True)
class Job:
    spec: RunSpec
    cap: int
    mask: str
    metric: str
    device: str
    threads: int
    checkpoint: bytes | None
    save_to: Path | None = None  # for checkpoints on the way, where the worker shares the study's disk


def execute(dataset: Dataset, job: Job) -> tuple[Outcome, bytes | None]:
    """The outcome, with a checkpoint if the cap ended the run."""
    from recaudit.models.neural.trainer import Run, use_threads

    use_threads(job.threads)
    with threadpool_limits(job.threads):
        run = Run(dataset, job.spec, job.device)
        if job.checkpoint is not None:
            run.resume(job.checkpoint, "the stored checkpoint")
        beyond = run.history.epoch > job.cap  # the checkpoint is from a longer budget, and is worth keeping
        if beyond:
            run = Run(dataset, job.spec, job.device)
        run.train_to(job.cap, None if beyond or job.save_to is None else partial(write_file, job.save_to))
        record, users = run.finish(job.cap, as_mask(job.mask), job.metric)
    return Outcome(record, users), run.checkpoint() if record.stopped == "cap" and not beyond else None
