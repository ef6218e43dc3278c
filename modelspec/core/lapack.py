"""SciPy's LAPACK and BLAS, called so that other threads run. Its own wrappers hold the GIL."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from modelspec.core.arrays import Floats

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def in_place(name: str, matrix: Floats, *options: bytes) -> bool:
    """`potrf`, `potri` or `trtri` on a square matrix's lower triangle. Whether it succeeded."""
    status, side = ctypes.c_int(), len(matrix)
    if side:
        _call(name, matrix, b"L", *options, side, matrix, side, ctypes.byref(status))
    return status.value == 0


def solve_lower(lower: Floats, right: Floats, transposed: bool = False) -> Floats:
    """L⁻¹ `right`, or L⁻ᵀ `right`."""
    # BLAS solves from the right on the transpose, so that either layout of `right` needs one copy.
    by_rows = right.ndim == 2 and not right.flags.f_contiguous
    result = np.array(right.T if by_rows else right.reshape(len(right), -1), order="F", dtype=float)
    side, trans = b"R" if by_rows else b"L", b"T" if transposed != by_rows else b"N"
    if result.size:
        shapes = np.ones(1), np.asfortranarray(lower), len(lower), result, len(result)
        _call("trsm", result, side, b"L", trans, b"N", *result.shape, *shapes)
    return result.T if by_rows else result.reshape(right.shape, order="F")


def _call(name: str, changed: Floats, *arguments: Any) -> None:
    assert changed.flags.f_contiguous
    routine = _routine({"float32": "s", "float64": "d"}[changed.dtype.name] + name)
    routine(*map(_pointer, arguments))


def _pointer(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.byref(ctypes.c_int(value)) if isinstance(value, int) else value


@cache
def _routine(name: str) -> Any:
    capsule = (cython_lapack.__pyx_capi__ | cython_blas.__pyx_capi__)[name]
    return ctypes.CFUNCTYPE(None)(_capsule_pointer(capsule, _capsule_name(capsule)))
