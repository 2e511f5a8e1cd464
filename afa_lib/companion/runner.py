"""Runs one notebook with papermill, so that its results appear whole or not at all."""

import logging
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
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

_kernels: dict[Path, Any] = {}  # the kernel manager of each notebook that is being run


class NotebookFailed(RuntimeError):
    """A cell raised an error. The message gives the notebook, the cell and the cause."""


class _Progress:
    """Tells the terminal how far a notebook is and why it waits, and nothing else that it prints."""

    def write(self, text: str) -> None:
        if COMPILING in text:
            print(f"  {COMPILING}", file=sys.stderr)
        if "\r" in text:
            line = text.rstrip("\n").rpartition("\r")[2]
            will_be_overwritten = sys.stderr.isatty() and not text.endswith("\n")
            print(f"  {line}", end="\r" if will_be_overwritten else "\n", file=sys.stderr)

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
        replace_results(name, staging, out, [path for path in staging.rglob("*") if path.is_file()])
    return out / "notebooks" / f"{name}.ipynb"


def results(name: str, root: Path) -> list[Path]:
    """The files that the notebook `name` has written under `root`."""
    patterns = f"notebooks/{name}.ipynb", f"figures/{name}.*", f"figures/{name}_*"
    return [path for pattern in patterns for path in root.glob(pattern)]


def side_by_side(run: Callable[[str], None], names: list[str], n_threads: int) -> None:
    """Call `run`, which runs a notebook, for each name. An interrupt or a failure ends all the kernels."""
    with ThreadPoolExecutor(n_threads) as pool:
        futures = []
        try:
            for name in names:
                futures.append(pool.submit(run, name))
            for future in as_completed(futures):
                future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            while any(future.running() for future in futures):  # a thread may yet start its kernel
                for kernel in list(_kernels.values()):
                    run_sync(kernel.provisioner.kill)()  # a kernel can miss an interrupt, but not this
                time.sleep(0.1)


def replace_results(name: str, source: Path, target: Path, files: list[Path]) -> None:
    """Move a finished notebook's files, and remove what an earlier run of it left."""
    fresh = {target / path.relative_to(source): path for path in files}
    for destination, path in fresh.items():
        destination.parent.mkdir(parents=True, exist_ok=True)
        path.replace(destination)
    for stale in set(results(name, target)) - set(fresh):
        stale.unlink()


def _execute(name: str, source: Path, parameters: dict[str, Any], variables: dict[str, str]) -> Any:
    class ThisPython(AsyncKernelManager):
        """This environment's Python, even where the user has another kernel called python3."""

        def __init__(self, **options: Any) -> None:
            specs = KernelSpecManager(kernel_dirs=[])
            super().__init__(kernel_spec_manager=specs, transport_encryption="auto", **options)

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            await super().start_kernel(**options | {"env": variables, "stderr": subprocess.DEVNULL})
            _kernels[source] = self

    logging.getLogger("papermill").setLevel(logging.ERROR)
    # On a signal nbclient kills the kernel and may abandon the task that awaited it, which asyncio reports.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    try:
        return papermill.execute_notebook(
            nbformat.read(source, as_version=4),  # given a path, papermill would fill in its braces
            None,
            parameters,
            kernel_name="python3",
            kernel_manager_class=ThisPython,
            progress_bar=False,
            coalesce_streams=True,  # leaves of a progress line only its last state
            stdout_file=_Progress(),
            stderr_file=_Progress(),
        )
    except papermill.PapermillExecutionError as error:
        cause = re.sub(r"\x1b\[[0-9;]*m", "", error.evalue)
        raise NotebookFailed(f"{name} stopped in cell {error.exec_count}. {error.ename}: {cause}") from None
    except DeadKernelError:
        raise NotebookFailed(f"{name} stopped: its kernel died, perhaps for lack of memory.") from None
    finally:
        _kernels.pop(source, None)
