"""Run the built-in policies on the whole suite, and replace the stored results. `make baselines` calls this.

Its one argument is the address of a Dask scheduler, or "" for this machine's cores.
"""

import sys

import pandas as pd

from afa_lib.beyond.benchmark import BASELINES, BOARDS, measure
from afa_lib.beyond.labelled_tables import SUITE, labelled_table
from afa_lib.companion.acquisition_paper import Problem

[scheduler] = sys.argv[1:]
problems = [Problem(name, *labelled_table(name)) for name in SUITE]  # a missing table is an error
results = [
    measure(policies, problems, clusterer, scheduler=scheduler) for clusterer, policies in BOARDS.items()
]
without_a_date = {"method": "gzip", "mtime": 0}
pd.concat(results).to_csv(BASELINES, index=False, lineterminator="\n", compression=without_a_date)
