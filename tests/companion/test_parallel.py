"""Against a real Dask scheduler and two worker processes, on loopback only."""

import json
import os
import socket
import subprocess
import sys
import warnings

import pandas as pd
import pytest
from distributed import Client
from pandas.testing import assert_frame_equal

from afa_lib.acquisition.expected_utility import expected_moves
from afa_lib.companion.acquisition_paper import problems, race
from afa_lib.companion.cli import main
from afa_lib.companion.parallel import run_all


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    shared = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    commands = [["dask_scheduler", "--port", "0"], *[["dask_worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.{name}", *rest, *shared], stderr=subprocess.DEVNULL
        )
        for name, *rest in commands
    ]
    try:
        with Client(scheduler_file=file, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_option_sends_a_notebook_to_the_cluster(cluster, tmp_path):
    address, workers = cluster
    assert set(run_all(os.getpid, [()] * 4, scheduler=address)) <= {worker.pid for worker in workers}
    tables = []
    for name, option in ("local", []), ("dask", ["--scheduler", address]):
        assert main(["run", "acquisition/figure2b", "--quick", "--out", str(tmp_path / name), *option]) == 0
        tables.append(pd.read_csv(tmp_path / name / "figures/acquisition/figure2b.csv"))
    assert_frame_equal(*tables, check_exact=True)


def test_the_numbers_survive_a_worker_killed_midway(cluster):
    address, workers = cluster
    doomed = workers[0].pid

    def dies_midway(state, cells, rng):
        if os.getpid() == doomed and state.for_sale.sum() < 200:
            os.kill(doomed, 9)
        return expected_moves(state, cells, rng)

    entries = problems("iris"), {"random": "random", "eu": dies_midway}, 12
    assert_frame_equal(race(*entries, scheduler=address), race(*entries, n_jobs=1), check_exact=True)
    assert workers[0].wait(timeout=10) == -9


def test_an_unreachable_scheduler_is_named(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("afa_lib.companion.parallel.CONNECT_SECONDS", 1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # bound, so that nobody else has the port, but not listening
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert main(["reproduce", "--scheduler", address, "--out", str(tmp_path)]) == 1
    assert f"No Dask scheduler answers at {address}" in capsys.readouterr().err


def test_workers_follow_the_callers_warning_filters():
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="in a worker"):
        run_all(warnings.warn, [("in a worker",)] * 2, n_jobs=2)
