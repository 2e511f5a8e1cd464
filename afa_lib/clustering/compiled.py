"""How kernels are compiled and spread over threads."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import joblib
import numba
from numba.core import caching, event

from afa_lib.clustering import COMPILING

Result = TypeVar("Result")

BLOCK_ROWS = 8192


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and cache on disk.

    No fastmath, so that every machine gets the same bits; no prange, which does not survive a fork. No C code
    calls a kernel, so the wrapper for that is not compiled.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(function, **options)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = _ForgivingCache(function)  # as `enable_caching` does, with our class
    return compiled


class _ForgivingCache(caching.FunctionCache):
    """A cache that is damaged, full or read-only costs a compilation, and never the run."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise nearly anything
            with suppress(OSError):
                self.flush()  # a new index, so that the next run finds what this one compiles
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def in_blocks(
    function: Callable[[int, int], Result], n_rows: int, block_rows: int = BLOCK_ROWS
) -> list[Result]:
    """Call `function(start, stop)` on each block of rows and return the results in order.

    The blocks do not depend on the number of threads, so neither does a sum over the results.
    """
    starts = range(0, n_rows, block_rows)

    def run(start: int) -> Result:
        return function(start, min(start + block_rows, n_rows))

    if len(starts) < 4 or (threads := thread_count()) == 1:
        return [run(start) for start in starts]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(run, starts))


_cpu_count = cache(joblib.cpu_count)  # asking takes as long as an iteration over 20,000 rows


def thread_count() -> int:
    """Follow scikit-learn's setting, which joblib also lowers inside its workers."""
    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or 0) or _cpu_count()


class _CompilationNotice(event.Listener):
    """Says once why a first call is slow. A kernel that comes from the cache raises no event."""

    said = False

    def on_start(self, started: event.Event) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("afa_lib.")
        if ours and not self.said and not os.environ.get("AFA_QUIET"):
            self.said = True
            print(COMPILING, file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
