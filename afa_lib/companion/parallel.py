"""Independent runs side by side, on this machine's cores or on a Dask cluster."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib import parallel_config
from sklearn.utils.parallel import Parallel, delayed  # these hand the caller's warning filters on
from tqdm import tqdm

Result = TypeVar("Result")

CONNECT_SECONDS = 30
# No times in the bar, so that a notebook's stored output is the same after every run.
BAR = "{desc}: {n_fmt} of {total_fmt} done"


def run_all(
    function: Callable[..., Result],
    jobs: Iterable[tuple[Any, ...]],
    n_jobs: int = -1,
    scheduler: str = "",
    label: str = "Runs",
) -> list[Result]:
    """`function(*job)` for each job, in order. Each job must carry its own seed."""
    calls = [delayed(function)(*job) for job in jobs]
    with _workers(scheduler), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A worker stopped")  # it is replaced, and no job is lost
        results = Parallel(-1 if scheduler else n_jobs, return_as="generator")(calls)
        return list(tqdm(results, label, len(calls), file=sys.stdout, bar_format=BAR, mininterval=1))


def connect(scheduler: str) -> Any:
    """A Dask client, or an error that names the address."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A scheduler needs Dask: pip install distributed") from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {scheduler}.") from error
    try:
        client.wait_for_workers(1, timeout=2 * CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise ConnectionError(f"The Dask scheduler at {scheduler} has no workers.") from None
    return client


@contextmanager
def _workers(scheduler: str) -> Iterator[None]:
    if not scheduler:
        yield
        return
    with connect(scheduler), parallel_config(backend="dask"):
        yield
