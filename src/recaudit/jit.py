"""Numba compilation with the project's settings, keeping each function's type signature."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning: divergence and masking rely on them.
_SAFE_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def _compiled(function: Function, **options: bool) -> Function:
    settings = {"fastmath": _SAFE_FAST_MATH, "error_model": "numpy", **options}
    try:
        return cast(Function, numba.njit(cache=True, **settings)(function))
    except RuntimeError:
        # Numba has nowhere to keep its cache: the install and the home folder are both read-only.
        return cast(Function, numba.njit(cache=False, **settings)(function))


def serial(function: Function) -> Function:
    return _compiled(function, nogil=True)


def strict(function: Function) -> Function:
    """Arithmetic stays in the order written, so that equal inputs always give equal bits."""
    return _compiled(function, nogil=True, fastmath=False)


def parallel(function: Function) -> Function:
    return _compiled(function, parallel=True)


def thread_count() -> int:
    return int(numba.get_num_threads())


def use_threads(count: int) -> None:
    numba.set_num_threads(max(1, min(count, numba.config.NUMBA_NUM_THREADS)))
