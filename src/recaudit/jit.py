"""Numba compilation with the project's settings, keeping each function's type signature."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning: divergence and masking rely on them.
_SAFE_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def serial(function: F) -> F:
    return cast(F, numba.njit(cache=True, nogil=True, fastmath=_SAFE_FAST_MATH, error_model="numpy")(function))


def parallel(function: F) -> F:
    return cast(F, numba.njit(cache=True, parallel=True, fastmath=_SAFE_FAST_MATH, error_model="numpy")(function))


def thread_count() -> int:
    return int(numba.get_num_threads())


def use_threads(count: int) -> None:
    numba.set_num_threads(max(1, min(count, numba.config.NUMBA_NUM_THREADS)))
