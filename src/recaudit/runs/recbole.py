"""RecBole's logs, from the file or from the console."""

import re
from pathlib import Path

from recaudit.runs.logged import NUMBER, LoggedRun, log_lines, metric_pairs

_STAMP = r"[A-Z][a-z]{2}-\d\d-\d{4}_"
_TELLING_SETTINGS = (
    "learning_rate",
    "embedding_size",
    "n_layers",
    "reg_weight",
    "train_batch_size",
    "weight_decay",
    "seed",
)


def _new_run(source: str, line: int) -> LoggedRun:
    named = re.match(rf"([^-]+)-(?:(.+)-)?{_STAMP}", Path(source).name)
    return LoggedRun(
        "RecBole",
        source,
        line,
        named[1] if named else None,
        named[2] if named else None,
        last_tie_wins=True,
        default_cap=300,
        default_patience=10,
        extra_patience=1,
    )


def _setting(run: LoggedRun, key: str, value: str) -> None:
    number = int(value) if re.fullmatch(r"-?\d{1,9}", value) else None
    if key == "epochs":
        run.cap = number
    elif key == "stopping_step":
        run.patience = number
    elif key == "eval_step" and number is not None:
        run.step, run.fixed = max(number, 1), number <= 0
    elif key == "valid_metric":
        run.metric = value.lower()
    elif key == "valid_metric_bigger":
        run.higher_is_better = value != "False"
    elif key == "data_path":
        run.dataset = run.dataset or re.split(r"[/\\]", value.rstrip("/\\"))[-1]
    elif key in _TELLING_SETTINGS:
        run.settings[key] = value


def read_recbole(text: str, source: str) -> list[LoggedRun]:
    if "Valid result:" in text and "Test result:" in text and "Hyper Parameters:" not in text:
        trials = text.split("Test result:")[1:]  # a search's summary has no epochs to judge
        return [
            LoggedRun("RecBole", source, settings={"trial": at}, test=metric_pairs(t.strip().split("\n")[0]))
            for at, t in enumerate(trials, 1)
        ]
    if not re.search(r"Hyper Parameters:|training\S* \[\S*time|Finished training, best eval", text):
        return []
    runs = [_new_run(source, 1)]
    for line, message in log_lines(text):
        run = runs[-1]
        trained = re.search(r"epoch\s+(\d+)\s+training\s+\[(.*)", message)
        if trained and run.restarts_at(int(trained[1])):
            runs.append(
                run := LoggedRun(
                    **{
                        **vars(_new_run(source, line)),
                        "cap": run.cap,
                        "patience": run.patience,
                        "metric": run.metric,
                        "higher_is_better": run.higher_is_better,
                    }
                )
            )
        if trained:
            run.trained(int(trained[1]), trained[2])
        elif "Hyper Parameters:" in message and (run.last_epoch is not None or run.test):
            runs.append(_new_run(source, line))
        elif setting := re.fullmatch(r"(\w+)\s*=\s*(.*)", message):
            _setting(run, setting[1], setting[2])
        elif scored := re.search(rf"epoch\s+(\d+)\s+evaluating\s+\[.*valid_score:\s*({NUMBER})", message):
            run.evaluated(int(scored[1]), float(scored[2]))
        elif saved := re.search(rf"Saving current(?: best)?:\s*(?:.*[/\\])?(?:([^-]+)-{_STAMP})?", message):
            run.model, run.best_epoch = run.model or saved[1], run.curve[-1][0] if run.curve else None
        elif best := re.search(r"Finished training, best eval result in epoch\s+(\d+)", message):
            run.best_epoch, run.stopped_early = int(best[1]), True
        elif "Training loss is nan" in message:
            run.diverged = True
        elif tested := re.search(r"test result\s*:(.*)", message):
            run.test, run.finished = metric_pairs(tested[1]), True
    for run in runs:
        # A model that is not iterative makes one pass with no loss, whatever `epochs` says.
        if run.finished and run.last_epoch == 0 and (run.cap != 1 or re.search(r"train loss: 0\.0+\]", text)):
            run.fixed, run.cap = True, 1
        if run.fixed or (run.finished and not run.curve):
            run.fixed, run.patience = True, None
    return [run for run in runs if run.last_epoch is not None or run.cap is not None]
