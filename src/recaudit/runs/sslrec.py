"""SSLRec's logs, from the file or from the console."""

import re
from pathlib import Path
from typing import Any

from recaudit.runs.logged import LoggedRun, literal_mapping, log_lines, metric_pairs

_GROUP = r"\[\w+@\d+:"


def _configured(source: str, line: int, configuration: str, point: dict[Any, Any]) -> LoggedRun:
    def section(name: str) -> str:
        found = re.search(rf"'{name}':\s*\{{[^{{}}]*", configuration)
        return found[0] if found else ""

    def number(key: str) -> int | None:
        found = re.search(rf"'{key}':\s*(?:np\.\w+\()?(\d+)", section("train"))
        return int(found[1]) if found else None

    def name(of: str) -> str | None:
        found = re.search(r"'name':\s*'([^']*)'", section(of))
        return found[1] if found else None

    stamped = re.fullmatch(r"(.+?)(?:-tune)?_[A-Z][a-z]{2}-\d\d-\d{4}_[\d-]+\.log", Path(source).name)
    return LoggedRun(
        "SSLRec",
        source,
        line,
        name("model") or (Path(source).parent.name or None if stamped else None),
        name("data") or (stamped[1] if stamped else None),
        {str(key): value for key, value in point.items()},
        cap=number("epoch"),
        patience=number("patience"),
        step=number("test_step"),
        finished=False,
        fixed=number("patience") is None,
    )


def _evaluation(run: LoggedRun, epoch: int | None, text: str) -> None:
    figures = {
        f"sslrec_{name}" if name.startswith("mrr") else name: value for name, value in metric_pairs(text).items()
    }
    if not figures:
        return
    metric, value = next(iter(figures.items()))
    if epoch is not None:
        run.metric, run.on_test = metric, text.startswith("Test")
        run.evaluated(epoch, value)
        return
    if run.restored is None and run.best_epoch is not None and text.startswith("Test") == run.on_test:
        run.restored = value
    if text.startswith("Test"):
        run.test, run.finished = figures, True


def read_sslrec(text: str, source: str) -> list[LoggedRun]:
    if not re.search(rf"set\s+{_GROUP}|\[Epoch\s+\d+\s*/\s*\d+\]\s+\w*loss:|'test_step':", text):
        return []
    configuration, runs = "", [_configured(source, 1, "", {})]
    for line, message in log_lines(text):
        run = runs[-1]
        loss = re.search(r"\[Epoch\s+(\d+)\s*/\s*(\d+)\](.*)", message)
        figures = re.search(rf"(?:Epoch\s+(\d+)\s+)?((?:Validation|Test) set\s+{_GROUP}.*)", message)
        epoch = int(loss[1]) if loss else int(figures[1]) if figures and figures[1] else None
        if epoch is not None and run.restarts_at(epoch):
            runs.append(run := _configured(source, line, configuration, {}))
        if "'train':" in message and "'model':" in message:
            configuration = message
            runs.append(_configured(source, line, configuration, {}))
        elif point := re.search(r"hyperparameter:\s*(\{.*\})", message):
            runs[:] = runs if run.settings or run.last_epoch is not None else runs[:-1]
            runs.append(_configured(source, line, configuration, literal_mapping(point[1])))
        elif loss:
            run.cap = run.cap or int(loss[2])
            run.trained(int(loss[1]), loss[3])
        elif figures:
            _evaluation(run, epoch, figures[2])
        elif "Validation score increased" in message and run.curve:
            run.best_epoch, run.fixed = run.curve[-1][0], False
        elif counter := re.search(r"Early stop counter:\s*(\d+)\s+out of\s+(\d+)", message):
            run.patience, run.fixed = run.patience or int(counter[2]), False
            run.stopped_early = int(counter[1]) >= int(counter[2])
        elif best := re.search(r"Best Epoch\s+(\d+)", message):
            run.best_epoch, run.finished, run.fixed = int(best[1]), True, False
    return [run for run in runs if run.last_epoch is not None or run.cap is not None]
