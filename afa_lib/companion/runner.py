"""Runs one notebook with papermill, so that its results appear whole or not at all."""

import logging
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError

from afa_lib.clustering import COMPILING
from afa_lib.companion import notebooks

FOR_PRINT = ".pdf", ".tex"
# Python would spend over a second searching the imported modules for garbage, most of it as the kernel ends.
FEWER_COLLECTIONS = "import atexit, gc; gc.set_threshold(50_000); atexit.register(gc.freeze); del atexit, gc"

_running: dict[Path, AsyncKernelManager | None] = {}  # each notebook that is being run, and its kernel


class NotebookFailed(RuntimeError):
    """A cell raised an error. The message gives the notebook, the cell and the cause."""


class _Progress:
    """Tells the terminal how far a notebook is and why it waits, and nothing else that it prints."""

    def write(self, text: str) -> None:
        if COMPILING in text:
            print(f"  {COMPILING}", file=sys.stderr)
        if "\r" in text:
            line = text.rstrip("\n").rpartition("\r")[2]
            print(
                f"  {line}", end="\r" if sys.stderr.isatty() and text[-1] != "\n" else "\n", file=sys.stderr
            )

    def flush(self) -> None:
        sys.stderr.flush()


def run_notebook(name: str, parameters: dict[str, Any], out: Path, **environment: str) -> Path:
    """Write `out/notebooks/<name>.ipynb` and its files under `out/figures`, and return the former."""
    name, source = notebooks.locate(name)
    out = out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out, prefix=".running-") as folder:
        staging = Path(folder)
        ours = {"AFA_NOTEBOOK": name, "AFA_OUT": str(out), "AFA_STAGING": folder}
        variables = os.environ | environment | ours
        notebook = _execute(name, source, parameters, variables)
        executed = staging / "notebooks" / f"{name}.ipynb"
        executed.parent.mkdir(parents=True)
        nbformat.write(notebooks.tidy(notebook), executed)
        publish(name, staging, out, [path for path in staging.rglob("*") if path.is_file()])
    return out / "notebooks" / f"{name}.ipynb"


def results(name: str, root: Path) -> list[Path]:
    """The files that the notebook `name` has written under `root`."""
    patterns = f"notebooks/{name}.ipynb", f"figures/{name}.*", f"figures/{name}_*"
    return [path for pattern in patterns for path in root.glob(pattern)]


def committable(name: str, root: Path) -> list[Path]:
    """Those of its `results` that a checkout keeps. PDF and LaTeX are made anew by each run."""
    return [path for path in results(name, root) if path.suffix not in FOR_PRINT]


@contextmanager
def interruptible_pool(n_threads: int) -> Iterator[ThreadPoolExecutor]:
    """Threads for `run_notebook`. Ctrl-C reaches only the main thread, so it is passed on to the kernels."""
    with ThreadPoolExecutor(n_threads) as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            while _running:  # a kernel that is starting, or between two cells, misses an interrupt
                for kernel in filter(None, list(_running.values())):
                    with suppress(RuntimeError):  # it has just ended
                        run_sync(kernel.signal_kernel)(signal.SIGINT)
                time.sleep(0.3)
            raise


def publish(name: str, source: Path, target: Path, files: list[Path]) -> None:
    """Move a finished notebook's files, and remove what an earlier run of it left."""
    fresh = {target / path.relative_to(source): path for path in files}
    for destination, path in fresh.items():
        destination.parent.mkdir(parents=True, exist_ok=True)
        path.replace(destination)
    for stale in set(results(name, target)) - set(fresh):
        stale.unlink()


def _execute(name: str, source: Path, parameters: dict[str, Any], variables: dict[str, str]) -> Any:
    class OwnKernel(AsyncKernelManager):
        """This environment's Python, even where the user has another kernel called python3."""

        def __init__(self, **options: Any) -> None:
            specs = KernelSpecManager(kernel_dirs=[])
            super().__init__(kernel_spec_manager=specs, transport_encryption="auto", **options)

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            await super().start_kernel(**options | {"env": variables, "stderr": subprocess.DEVNULL})
            _running[source] = self

    logging.getLogger("papermill").setLevel(logging.ERROR)
    # On a signal nbclient kills the kernel and may abandon the task that awaited it, which asyncio reports.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    _running[source] = None
    try:
        return papermill.execute_notebook(
            nbformat.read(source, as_version=4),  # given a path, papermill would fill in its braces
            None,
            parameters,
            kernel_name="python3",
            kernel_manager_class=OwnKernel,
            extra_arguments=[f"--IPKernelApp.exec_lines={FEWER_COLLECTIONS}"],
            progress_bar=False,
            stdout_file=_Progress(),
            stderr_file=_Progress(),
        )
    except papermill.PapermillExecutionError as error:
        cause = re.sub(r"\x1b\[[0-9;]*m", "", error.evalue)
        raise NotebookFailed(f"{name} stopped in cell {error.exec_count}. {error.ename}: {cause}") from None
    except DeadKernelError:
        raise NotebookFailed(f"{name} stopped: its kernel died, perhaps for lack of memory.") from None
    finally:
        del _running[source]
