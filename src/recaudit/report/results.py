"""What the verbs return. Each prints as text, shows in a notebook, and converts to a frame, tables or JSON."""

from typing import Any

import polars as pl
from pydantic import Field

from recaudit.checks.finding import Finding
from recaudit.checks.runner import BundleSummary
from recaudit.evaluation.claims import Claim
from recaudit.evaluation.results import Comparison, Result
from recaudit.models.linear.saved import Recommendation
from recaudit.models.linear.text_study import TextStudy
from recaudit.repairs.release import Manifest
from recaudit.report import check_views, exports, html, model_views, run_views, terminal
from recaudit.report.blocks import Answer, Block, Bullets, Fold, Heading, Table, Text, count, tables_of
from recaudit.runs.record import RunRecord
from recaudit.runs.verdict import CUT_OFF, RunBudget
from recaudit.storage import Record
from recaudit.studies.analysis import Analysis
from recaudit.studies.plan import GraphSummary

SCHEMA = 1


class Output(Record):
    schema_version: int = Field(default=SCHEMA, alias="schema")

    @property
    def ok(self) -> bool:
        """False where the command line would exit with 1."""
        return True

    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def _summary(self) -> list[Block]:
        return self._blocks()

    def _rows(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def to_frame(self) -> pl.DataFrame:
        """A row per finding, run or model. Call .to_pandas() on it for pandas."""
        return pl.DataFrame(self._rows(), infer_schema_length=None, strict=False)

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True)

    def to_markdown(self) -> str:
        return "\n".join(exports.markdown(table) for table in tables_of(self._blocks()) if table.rows)

    def to_latex(self) -> str:
        return "\n".join(exports.latex(table) for table in tables_of(self._blocks()) if table.rows)

    def _repr_html_(self) -> str:
        return html.fragment(self._blocks())

    def __str__(self) -> str:
        return terminal.as_text(self._summary())

    def __repr__(self) -> str:
        return str(self)


def _result_row(result: Result) -> dict[str, Any]:
    labels = result.model_dump(
        include={"model", "mask", "graph", "variant", "seed", "epoch_cap", "best_epoch", "stopped"}
    )
    figures = {
        f"{split}_{name}": value for split in ("valid", "test") for name, value in getattr(result, split).items()
    }
    return {**labels, **result.params, **figures}


def _labelled(synthetic: bool, *notes: str) -> list[Block]:
    return [*[Text(check_views.SYNTHETIC, "note")] * synthetic, Bullets(notes)]


class CheckResult(Output):
    release: str
    synthetic: bool
    strict: bool
    bundles: tuple[BundleSummary, ...]
    unused: tuple[str, ...]
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return not any(
            finding.status == "fail" or (self.strict and finding.status == "warn") for finding in self.findings
        )

    def _blocks(self) -> list[Block]:
        read = check_views.reading(self.bundles, self.unused)
        return [
            *_labelled(self.synthetic),
            *read,
            Text(""),
            *check_views.findings_view(self.findings, len(self.bundles)),
        ]

    def _rows(self) -> list[dict[str, Any]]:
        return [finding.model_dump(mode="json", exclude={"data"}) for finding in self.findings]


class RepairResult(Output, Manifest):
    out: str

    def _blocks(self) -> list[Block]:
        return check_views.repair_view(self, self.out)

    def _rows(self) -> list[dict[str, Any]]:
        return [change.model_dump() for change in self.changes]


class SplitResult(Output):
    out: str
    by: str
    seed: int
    ratios: tuple[float, ...]
    core: int
    pairs: dict[str, int]

    def _blocks(self) -> list[Block]:
        how = "by time" if self.by == "time" else f"at random within each user (seed {self.seed})"
        return [
            Table(
                "split",
                f"Wrote {self.out}, split {how}",
                ["split", "pairs"],
                [[name, count(size)] for name, size in self.pairs.items()],
            )
        ]

    def _rows(self) -> list[dict[str, Any]]:
        return [{"split": name, "pairs": size} for name, size in self.pairs.items()]


class BaselineResult(Output):
    """From `baseline` and `evaluate`."""

    dataset: str
    synthetic: bool
    metric: str
    results: tuple[Result, ...]
    best: str | None  # the built-in baseline with the best validation score
    challengers: tuple[str, ...] = ()  # the user's own models and lists
    comparisons: tuple[Comparison, ...] = ()
    text_study: TextStudy | None = None
    claims: tuple[Claim, ...] = ()
    notes: tuple[str, ...] = ()

    def result(self, model: str) -> Result:
        return {result.model: result for result in self.results}[model]

    def _blocks(self) -> list[Block]:
        return [
            *_labelled(self.synthetic, *self.notes),
            *model_views.results_view(self.results, self.metric, self.best),
            model_views.comparisons_table("comparisons", self.comparisons),
            *(model_views.text_study_view(self.text_study, self.metric) if self.text_study else []),
            model_views.claims_table(self.claims, self.result(self.best) if self.best else None),
        ]

    def _rows(self) -> list[dict[str, Any]]:
        return [_result_row(result) for result in self.results]


class TrainResult(Output):
    synthetic: bool
    results: tuple[RunRecord, ...]
    budget: RunBudget
    notes: tuple[str, ...] = ()

    def _blocks(self) -> list[Block]:
        run = self.results[0]
        ending = (
            f"{self.budget.verdict} after {run.epochs_run} of {run.epoch_cap} epochs, "
            f"best at epoch {run.best_epoch}: {self.budget.reason}"
        )
        return [
            *_labelled(self.synthetic, *self.notes),
            Text(f"{run.model} on {run.dataset}, seed {run.seed}: {model_views.settings_text(run.params)}", "note"),
            Text(ending, "plain" if run.stopped == "patience" else "warning"),
            *(model_views.results_view(self.results, "recall@10", None, settings=False) if run.test else []),
            *run_views.curve_charts([self.budget]),
        ]

    def _rows(self) -> list[dict[str, Any]]:
        return [_result_row(result) for result in self.results]


class BudgetResult(Output):
    runs: tuple[RunBudget, ...]
    warnings: tuple[str, ...]
    passed_over: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not any(run.verdict in CUT_OFF for run in self.runs)

    def _blocks(self) -> list[Block]:
        return run_views.budget_view(self.runs, self.warnings, self.passed_over)

    def _rows(self) -> list[dict[str, Any]]:
        return [
            run.model_dump(mode="json", exclude={"curve", "test"}) | {"flags": [flag.kind for flag in run.flags]}
            for run in self.runs
        ]


class StudyResult(Output, Analysis):
    release: str
    synthetic: bool
    metric: str
    caps: tuple[int, ...]
    seeds: tuple[int, ...]
    graphs: tuple[GraphSummary, ...]
    plan: tuple[str, ...]
    notes: tuple[str, ...]
    results: tuple[RunRecord, ...]
    budgets: tuple[RunBudget, ...] = ()

    def _blocks(self) -> list[Block]:
        if not self.results:
            return [Text(line) for line in self.plan]
        graphs = [
            (
                f"{graph.name} is "
                f"{'misaligned as shipped' if graph.misaligned else 'used as shipped; no misalignment was found'}"
            )
            for graph in self.graphs
        ]
        failures = [
            Text(f"{run.model} on {run.dataset}, seed {run.seed}, failed: {run.notes[0]}", "warning")
            for run in self.results
            if run.stopped == "failed"
        ]
        view = run_views.study_view(self, self.caps, self.metric)
        return [
            *_labelled(self.synthetic, *graphs, *self.notes),
            *failures,
            *view,
            *run_views.curve_charts(self.budgets),
        ]

    def _rows(self) -> list[dict[str, Any]]:
        return [_result_row(result) for result in self.results]


class RecommendResult(Output):
    model: str
    recommendations: tuple[Recommendation, ...]

    def _blocks(self) -> list[Block]:
        return [model_views.recommendations_table(self.model, self.recommendations)]

    def _rows(self) -> list[dict[str, Any]]:
        return [recommendation.model_dump(mode="json") for recommendation in self.recommendations]


class Provenance(Record):
    command: str
    date: str
    versions: dict[str, str]
    seeds: dict[str, tuple[int, ...]]
    checksums: dict[str, str]  # SHA-256 of each file that was read


class AuditResult(Output):
    """The content of report.json."""

    release: str
    synthetic: bool
    answers: tuple[Answer, ...]
    next_steps: tuple[str, ...]
    not_examined: tuple[str, ...]
    check: CheckResult
    repair: RepairResult | None = None
    budget: BudgetResult | None = None
    baselines: tuple[BaselineResult, ...] = ()
    study: StudyResult | None = None
    provenance: Provenance

    @property
    def ok(self) -> bool:
        cut_off = (
            self.study is not None and self.study.cap_effect is not None and self.study.cap_effect.still_truncated > 0
        )
        return self.check.ok and (self.budget is None or self.budget.ok) and not cut_off

    def _summary(self) -> list[Block]:
        steps: list[Block] = [Heading("What to do next", 3), Bullets(self.next_steps)] if self.next_steps else []
        return [
            *_labelled(self.synthetic),
            *self.answers,
            *steps,
            Heading("What was not examined", 3),
            Bullets(self.not_examined),
        ]

    def _blocks(self) -> list[Block]:
        check, origin = self.check, self.provenance
        blocks = [
            *self._summary(),
            Heading("Checks"),
            *check_views.findings_view(check.findings, len(check.bundles)),
            *check_views.reading(check.bundles, check.unused),
        ]
        parts = [("Repair", self.repair), ("Training budgets in the logs", self.budget), ("Study", self.study)]
        for title, part in [*parts, *((f"Simple baselines on {part.dataset}", part) for part in self.baselines)]:
            blocks += (
                []
                if part is None
                else [
                    Heading(title),
                    *(block for block in part._blocks() if block != Text(check_views.SYNTHETIC, "note")),
                ]
            )
        facts = [
            f"date: {origin.date}",
            "versions: " + ", ".join(f"{name} {version}" for name, version in origin.versions.items()),
        ]
        facts += [f"seeds for {purpose}: {', '.join(map(str, seeds))}" for purpose, seeds in origin.seeds.items()]
        checksums = Table(
            "checksums", "Files read", ["file", "SHA-256"], [list(pair) for pair in origin.checksums.items()]
        )
        return [
            *blocks,
            Heading("How to repeat this audit"),
            Text(origin.command, "code"),
            Bullets(facts),
            Fold("Checksums", [checksums]),
        ]

    def _rows(self) -> list[dict[str, Any]]:
        return [answer.model_dump(mode="json") for answer in self.answers]
