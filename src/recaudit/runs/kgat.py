"""The logs of KGAT's and KGIN's authors. Both evaluate on the test set, and stop after 10 evaluations without a
gain.
"""

import re
from collections.abc import Iterator

from recaudit.runs.logged import NUMBER, LoggedRun, log_lines

_EVALUATION = {
    "KGAT": rf"Epoch\s+(\d+)\s+\[.*train==\[([^\]]*)\].*?recall=\[\s*({NUMBER})",
    "KGIN": rf"^\|\s*(\d+)\s*\|[^|]*\|[^|]*\|([^|]*)\|\s*\[\s*({NUMBER})",
}
_TRAINING = {"KGAT": r"Epoch\s+(\d+)\s+\[.*train==\[([^\]]*)\]", "KGIN": r"training loss at epoch\s+(\d+):(.*)"}
# Printed however the loop ended, even though KGIN's speaks of early stopping.
_CLOSING = {"KGAT": r"Best Iter=\[(\d+)\]", "KGIN": r"early stopping at\s+(\d+)"}


def _runs(framework: str, text: str, source: str) -> Iterator[LoggedRun]:
    def new_run(line: int) -> LoggedRun:
        return LoggedRun(
            framework,
            source,
            line,
            framework,
            metric="recall",
            last_tie_wins=True,
            default_cap=1000,
            default_patience=10,
            on_test=True,
        )

    run = new_run(1)
    for line, message in log_lines(text):
        evaluated = re.search(_EVALUATION[framework], message)
        trained = evaluated or re.search(_TRAINING[framework], message)
        header = re.match(r"(\w+): dataset=([^,\s]+)", message)
        if (trained and run.restarts_at(int(trained[1]))) or (header and run.last_epoch is not None):
            yield run
            run = new_run(line)
        if header:
            run.model, run.dataset = header[1], header[2]
        elif trained:
            run.trained(int(trained[1]), trained[2])
            if evaluated:
                run.evaluated(int(evaluated[1]), float(evaluated[3]))
        elif stop := re.search(r"Early stopping is trigger at step:\s*(\d+)", message):
            run.stopped_early, run.patience = True, int(stop[1])
        elif re.search(r"ERROR: loss\S* is nan", message):
            run.diverged = True
        elif closing := re.search(_CLOSING[framework], message):
            run.finished = True
            if framework == "KGIN":
                run.trained(int(closing[1]))
            elif int(closing[1]) < len(run.curve):  # it counts evaluations, not epochs
                run.best_epoch = run.curve[int(closing[1])][0]
    yield run


def read_kgat(text: str, source: str) -> list[LoggedRun]:
    framework = (
        "KGAT" if "train==[" in text else "KGIN" if re.search(r"training loss at epoch|tesing time", text) else None
    )
    return [run for run in _runs(framework, text, source) if run.last_epoch is not None] if framework else []
