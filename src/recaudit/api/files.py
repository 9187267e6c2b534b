"""The verbs about a release's files: check, repair and split."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from recaudit.api.inputs import Data, choose_bundle, examine, require_seed, several
from recaudit.checks.runner import CustomCheck, Examined, run_checks, summarise
from recaudit.data.release import EXTRAS_FOLDER, UNSPLIT
from recaudit.data.splitting import DEFAULT_RATIOS, split_pairs
from recaudit.errors import RefusedError
from recaudit.formats.writing import split_files
from recaudit.progress import Progress
from recaudit.repairs.release import Request, repair_release
from recaudit.report.exports import frame_csv
from recaudit.report.results import CheckResult, RepairResult, SplitResult
from recaudit.storage import PathLike, atomic_folder, replace_files, require_outside, write_file


def _write_evidence(result: CheckResult, examined: Examined, out: Path) -> None:
    files = {"check.json": result.to_json()}
    for finding in result.findings:
        if finding.all_violations is not None:
            parts = [finding.check, *finding.data.get("splits", ()), *filter(None, [finding.data.get("split")])]
            stem = f"violations/{finding.bundle}/" + re.sub(r"[^\w.-]", "_", "-".join(parts))
            taken = sum(name.startswith(stem) for name in files)
            files[f"{stem}{f'-{taken + 1}' * bool(taken)}.csv"] = frame_csv(finding.all_violations())
    files |= {f"ids/{bundle}/{side}.csv": table.write_csv() for (bundle, side), table in examined.id_tables().items()}
    replace_files(out, files)


def check_examined(
    examined: Examined,
    out: Path | None,
    ignore: Sequence[str],
    strict: bool,
    checks: Sequence[CustomCheck] | Mapping[str, CustomCheck],
    progress: Progress,
) -> CheckResult:
    release = examined.release
    if out is not None:
        require_outside(out, release.source)
    custom = (
        dict(checks)
        if isinstance(checks, Mapping)
        else {f"custom.{function.__name__.replace('_', '-')}": function for function in several(checks)}
    )
    result = CheckResult(
        release=release.name,
        synthetic=release.synthetic,
        strict=strict or release.strict,
        unused=release.unused,
        bundles=tuple(map(summarise, release.bundles)),
        findings=tuple(run_checks(examined, [*release.ignore, *several(ignore)], custom, progress)),
    )
    if out is not None:
        _write_evidence(result, examined, out)
    return result


def check(
    data: Data,
    *,
    out: PathLike | None = None,
    ignore: Sequence[str] = (),
    strict: bool = False,
    checks: Sequence[CustomCheck] | Mapping[str, CustomCheck] = (),
    quiet: bool = False,
) -> CheckResult:
    """Do the files agree?

    `out` takes every violation and any recovered id tables. `ignore` names checks or families, and `strict` makes
    warnings count against `ok`. `checks` adds your own: functions from a `Bundle` to one or more `Finding`s.
    """
    progress = Progress(quiet)
    return check_examined(examine(data, progress), None if out is None else Path(out), ignore, strict, checks, progress)


def repair(
    data: Data,
    *,
    out: PathLike,
    numbering: str | None = None,
    bundle: str | None = None,
    drop_overlap: bool = False,
    drop_leaks: bool = False,
    keep_numbering: bool = False,
    shuffle: int | None = None,
    quiet: bool = False,
) -> RepairResult:
    """Write a copy in the same layout in which side data belongs to the right items.

    `numbering` overrules the evidence on how to read the graph, for `bundle` or for all. `keep_numbering` makes the
    removals only. `shuffle` is a seed: it writes the matched-shuffle control in place of the repair.
    """
    require_seed(shuffle)
    if keep_numbering and (numbering is not None or shuffle is not None):
        raise RefusedError("--keep-numbering cannot be combined with --numbering or --shuffle")
    if bundle is not None and numbering is None:
        raise RefusedError(
            "--bundle says which bundle --numbering is for; to repair one bundle alone, point at its folder"
        )
    progress = Progress(quiet)
    examined = examine(data, progress)
    with_graph = [
        own.name
        for own in ([examined.release.bundle(bundle)] if bundle else examined.release.bundles)
        if own.graph is not None
    ]
    if not with_graph and (numbering is not None or shuffle is not None):
        raise RefusedError("--numbering and --shuffle apply to a graph, and there is none")
    request = Request(
        dict.fromkeys(with_graph, numbering) if numbering else {}, drop_overlap, drop_leaks, shuffle, keep_numbering
    )
    return RepairResult(out=str(out), **dict(repair_release(examined, Path(out), request, progress)))


def split(
    data: Data,
    *,
    out: PathLike,
    seed: int = 0,
    ratios: Sequence[float] = DEFAULT_RATIOS,
    by: str = "user",
    core: int = 1,
    bundle: str | None = None,
    quiet: bool = False,
) -> SplitResult:
    """Split unsplit data into train, valid and test. The defaults give the split that `baseline` and `train` make.

    `by` is "user" (at random within each user) or "time". `core` keeps users and items with at least so many pairs.
    """
    require_seed(seed)
    examined = examine(data, Progress(quiet))
    release, chosen = examined.release, choose_bundle(examined, bundle, lambda candidate: UNSPLIT in candidate.splits)
    require_outside(Path(out), release.source)
    if UNSPLIT not in chosen.splits:
        raise RefusedError(f"{chosen.name} {'is already split' if chosen.splits else 'has no interactions'}")
    splits = split_pairs(chosen.splits[UNSPLIT], seed=seed, ratios=ratios, by=by, core=core)
    if "test" not in splits:
        raise RefusedError(
            "this split would leave no test pairs; each user needs at least three pairs, or times must differ"
        )
    result = SplitResult(
        out=str(out),
        by=by,
        seed=seed,
        ratios=tuple(ratios),
        core=core,
        pairs={name: len(pairs) for name, pairs in splits.items()},
    )
    with atomic_folder(Path(out)) as staging:
        for name, content in split_files(chosen, splits, release.root, whole_catalogue=core <= 1).items():
            write_file(staging / name, content)
        write_file(staging / EXTRAS_FOLDER / "split.json", result.to_json())
        if release.synthetic:
            write_file(staging / "recaudit.toml", "synthetic = true\n")
    return result
