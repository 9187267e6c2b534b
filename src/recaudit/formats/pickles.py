"""Read a pickled SciPy matrix without running anything that the file names."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from recaudit.data.arrays import Array
from recaudit.errors import InputError
from recaudit.formats.table import LARGEST_NUMBER
from recaudit.formats.textfile import read_bytes


class _Inert:
    """Stands in for a class that the pickle names, and only remembers what it is given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _stand_in(module: str, name: str) -> Any:
    arrays = module in (
        "numpy",
        *(f"numpy.{core}.{part}" for core in ("core", "_core") for part in ("multiarray", "numeric")),
    )
    if arrays and name in ("ndarray", "dtype", "_reconstruct", "_frombuffer", "scalar"):
        return type(name, (_Inert,), {})
    layout, _, kind = name.partition("_")
    if module.startswith("scipy.sparse") and layout in ("coo", "csr", "csc") and kind in ("matrix", "array"):
        return type(layout, (_Inert,), {})
    if (module, name) == ("_codecs", "encode"):  # how protocol 2 spells bytes
        return lambda text, _: text
    if (module, name) in (("copy_reg", "_reconstructor"), ("copyreg", "_reconstructor")):
        return lambda kind, *_: kind()
    if module in ("builtins", "__builtin__") and name in ("object", "bytes"):
        return lambda: b""
    raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not on the allow-list; nothing in it was run")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _stand_in(module, name)


def _array(stored: Any) -> Array:
    kind = type(stored).__name__
    if kind == "_reconstruct":
        dtype, content = stored.state[2], stored.state[4]
    elif kind == "_frombuffer":
        content, dtype = stored.arguments[:2]
    elif kind == "scalar":
        dtype, content = stored.arguments
    else:
        return np.array([int(stored)])
    element = np.dtype(str(dtype.arguments[0])).newbyteorder(dtype.state[1])
    if element.kind not in "biuf":
        raise ValueError(f"it holds {element} values, not numbers")
    return np.frombuffer(content.encode("latin-1") if isinstance(content, str) else content, element)


def _entries(matrix: Any) -> tuple[Array, Array, tuple[int, int]]:
    layout = type(matrix).__name__
    if layout not in ("coo", "csr", "csc"):
        raise ValueError(f"it holds a {layout}")
    state = matrix.state
    height, width = (int(_array(side)[0]) for side in state.get("_shape") or state["shape"])
    if not (0 <= height <= LARGEST_NUMBER and 0 <= width <= LARGEST_NUMBER):
        raise ValueError(f"its shape {height} × {width} is beyond the limit of {LARGEST_NUMBER:,}")
    values = _array(state["data"])
    if layout == "coo":
        rows, columns = (_array(side) for side in state.get("coords") or (state["row"], state["col"]))
    else:
        counts, inner = np.diff(_array(state["indptr"])).astype(np.int64), _array(state["indices"])
        if (counts < 0).any() or counts.sum() != len(inner):
            raise ValueError("its row pointers do not fit its entries")
        outer = np.repeat(np.arange(len(counts)), counts)
        rows, columns = (outer, inner) if layout == "csr" else (inner, outer)
    if not len(rows) == len(columns) == len(values):
        raise ValueError("its index and value arrays differ in length")
    for numbers, size in ((rows, height), (columns, width)):
        if numbers.dtype.kind not in "iu" or (len(numbers) and not 0 <= numbers.min() <= numbers.max() < size):
            raise ValueError(f"an index lies outside its shape {height} × {width}")
    stored = values != 0
    return rows[stored].astype(np.int32), columns[stored].astype(np.int32), (height, width)


def read_sparse_pickle(path: Path, shown: str) -> tuple[Array, Array, tuple[int, int]]:
    """The rows and columns of the non-zero entries, and the shape."""
    content = io.BytesIO(read_bytes(path, shown))
    try:
        return _entries(_Unpickler(content, encoding="latin-1").load())
    except Exception as error:  # a damaged pickle can fail in any way
        raise InputError(f"is not a pickled COO, CSR or CSC matrix: {error or type(error).__name__}", shown) from None
