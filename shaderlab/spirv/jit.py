"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: Any) -> F:
    """Compile on first use. The code is kept on disk, if there is a place that can be written."""
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:
        return njit(nogil=True, **options)(function)


def lean_kernel(function: F) -> F:
    """A kernel that allocates nothing. Its reference counts are off, since they cost more than its work."""
    return kernel(function, _nrt=False)
