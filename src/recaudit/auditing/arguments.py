"""What the verbs do with the arguments that they share: the data, the bundle to work on, lists and seeds."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from recaudit.checks.matched import MatchedRelease
from recaudit.data.missing import require_ids
from recaudit.data.release import Bundle, Release
from recaudit.errors import RefusedError
from recaudit.formats.discover import read_release
from recaudit.progress import Progress
from recaudit.storage import PathLike
from recaudit.wording import listed

Data: TypeAlias = PathLike | Release

MOST_CHOICES = 20  # of the bundles that a refusal offers


def several(value: object) -> list[Any]:
    """One name or path stands for a list of one."""
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str | os.PathLike):
        return list(value)
    return [value]


def require_seed(seed: int | None) -> None:
    if seed is not None and seed < 0:
        raise RefusedError(f"a seed must be 0 or more, not {seed}")


def as_release(
    data: Data,
    progress: Progress,
    config: PathLike | None = None,
    text: PathLike | Sequence[PathLike] | None = None,
    min_rating: float | None = None,
    *,
    allow_missing_ids: bool = False,
) -> Release:
    """`allow_missing_ids` is for the verbs that report rows without an id. The others would drop them unseen."""
    if isinstance(data, Release):
        if config is not None or several(text) or min_rating is not None:
            raise RefusedError("this release is already read; give config, text and min_rating to recaudit.read")
        return data
    if not isinstance(data, str | os.PathLike):
        raise RefusedError(
            f"expected a path or a Release, not {type(data).__name__}; recaudit.from_frames takes frames and matrices"
        )
    release = read_release(data, config=config, text=several(text), min_rating=min_rating, progress=progress)
    if not allow_missing_ids:
        require_ids([rows for bundle in release.bundles for rows in bundle.missing_ids], release.ignore)
    return release


def examine(
    data: Data,
    progress: Progress,
    config: PathLike | None = None,
    text: PathLike | Sequence[PathLike] | None = None,
    min_rating: float | None = None,
) -> MatchedRelease:
    """The release, with its bundles matched to each other."""
    return MatchedRelease.of(as_release(data, progress, config, text, min_rating))


def _ambiguous(release: Release, bundles: Sequence[Bundle]) -> RefusedError:
    choices = listed([bundle.name for bundle in bundles], MOST_CHOICES)
    return RefusedError(f"{release.name} has several bundles that this could mean; choose one with --bundle: {choices}")


def choose_bundle(
    matched: MatchedRelease, name: str | None, suits: Callable[[Bundle], bool] = lambda _: False, sole: bool = False
) -> Bundle:
    """The named bundle; or among bundles of the same data, one that suits. `sole` refuses to choose among several."""
    release = matched.release
    if name is not None:
        return release.bundle(name)
    data_sets = matched.data_sets or matched.groups
    if len(data_sets) > 1:
        raise _ambiguous(release, [bundle for group in data_sets for bundle in group.bundles])
    suitable = [bundle for bundle in data_sets[0].bundles if suits(bundle)]
    if sole and len(suitable) > 1:
        raise _ambiguous(release, suitable)
    chosen = suitable[0] if suitable else data_sets[0].reference
    return release.bundle(chosen.name)
