"""Views of what was read, what the checks found and what a repair did."""

from collections import Counter
from collections.abc import Sequence

from recaudit.checks.finding import Finding
from recaudit.checks.runner import BundleSummary
from recaudit.repairs.release import Manifest
from recaudit.report import charts
from recaudit.report.blocks import Block, Bullets, Fold, Shown, Table, Text, count

SYNTHETIC = "Synthetic data: every name, interaction and fault in this release was generated."
_LISTED_UNUSED = 8


def reading(bundles: Sequence[BundleSummary], unused: Sequence[str]) -> list[Block]:
    rows = [
        [
            bundle.name,
            bundle.layout,
            count(bundle.users),
            count(bundle.items),
            ", ".join(f"{name} {size:,}" for name, size in bundle.pairs.items()) or "none",
            count(bundle.triples),
            count(bundle.social_edges),
            ", ".join(bundle.text_fields) or "none",
        ]
        for bundle in bundles
    ]
    lines: dict[str, list[str]] = {}
    for bundle in bundles:
        files = ", ".join(
            f"{role.replace('_', ' ')} = {path.rsplit('/', 1)[-1]}" for role, path in bundle.files.items()
        )
        for line in filter(None, (files, *bundle.notes)):
            lines.setdefault(line, []).append(bundle.name)
    listed = [f"{', '.join(names)}: " * (len(names) < len(bundles)) + line for line, names in lines.items()]
    more = f" and {len(unused) - _LISTED_UNUSED:,} more" * (len(unused) > _LISTED_UNUSED)
    listed += [f"not used: {', '.join(unused[:_LISTED_UNUSED])}{more}"] * bool(unused)
    columns = ["bundle", "layout", "users", "items", "distinct pairs", "triples", "social edges", "text"]
    return [Table("bundles", "What was read", columns, rows), Bullets(listed)]  # type: ignore[arg-type]


def _merged(findings: Sequence[Finding], bundles: int) -> list[Shown]:
    """Bundles that hold the same data repeat each other's warnings, which are shown once."""
    alike: dict[tuple[str, str, str], list[Finding]] = {}
    for finding in findings:
        alike.setdefault(
            (finding.check, finding.message, finding.bundle if finding.status == "fail" else ""), []
        ).append(finding)
    return [
        Shown(
            group[0],
            "" if bundles == 1 else "all bundles" if len(group) == bundles else ", ".join(f.bundle for f in group),
        )
        for group in alike.values()
    ]


def findings_view(findings: Sequence[Finding], bundles: int) -> list[Block]:
    by_status = {
        status: [finding for finding in findings if finding.status == status]
        for status in ("fail", "warn", "pass", "skip")
    }
    plots = [
        charts.alignment(finding)
        for finding in findings
        if finding.check == "alignment.item-entity" and finding.data.get("points")
    ]
    rest = [
        [shown.finding.status, shown.finding.check, shown.where or shown.finding.bundle, shown.finding.message]
        for status in by_status
        for shown in _merged(by_status[status], bundles)
    ]
    tally = Counter(finding.status for finding in findings)
    return [
        *_merged(by_status["fail"], bundles),
        *plots,
        *_merged(by_status["warn"], bundles),
        *_merged([finding for finding in by_status["skip"] if "ignored" in finding.data], bundles),
        Fold(
            "Every check, with the reason for each that was skipped",
            [Table("checks", "All checks", ["status", "check", "bundle", "finding"], rest)],
        ),
        Text(""),
        Text(f"{tally['fail']} failed, {tally['warn']} warned, {tally['pass']} passed, {tally['skip']} skipped"),
    ]


def repair_view(manifest: Manifest, out: str) -> list[Block]:
    changes = [f"{change.bundle}: {change.message}" for change in manifest.changes]
    summary = (
        f"Wrote {out}, with _recaudit/manifest.json:"
        if changes
        else f"Nothing needed repair. {out} is an unchanged copy."
    )
    return [Text(summary), Bullets(changes), *(Text(warning, "warning") for warning in manifest.warnings)]
