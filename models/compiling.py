"""The one way that functions are compiled.

Numba checks only a function's own file before it trusts its cache, so a compiled function calls only
compiled functions of its own file. Stages in different files pass arrays to each other instead.
Constants from other files are frozen in too: after changing one, delete the __pycache__ folders.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}

# What `int` is to Python. In compiled code, `int` would leave an unsigned number unsigned.
signed = cast(Callable[[Any], int], np.int64)


def compiled(function: Function) -> Function:
    """Compile on first use, without the GIL. A read-only install caches in the user's cache folder."""
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, **_OPTIONS))
    except RuntimeError:
        # No folder at all is writable, as in a locked-down container: every start compiles.
        return cast(Function, numba.njit(function, nogil=True, **_OPTIONS))


def helper(function: Function) -> Function:
    """A function that only compiled code calls, and that is cached with its caller."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return cast(Function, numba.njit(function, **options))
