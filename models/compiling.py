"""The one way that functions are compiled.

Numba checks only a function's own file before it trusts its cache, so a compiled function calls only
compiled functions of its own file. Stages in different files pass arrays to each other instead.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, without the GIL. A read-only install caches in the user's cache folder."""
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
    except RuntimeError:
        # No folder at all is writable, as in a locked-down container: every start compiles.
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


def helper(function: Function) -> Function:
    """A function that only compiled code calls, and that is cached with its caller."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, error_model="numpy", **options))
