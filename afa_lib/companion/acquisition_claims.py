"""The claims of Vu et al. that two notebooks share: table1 (the default reading) and sensitivity (all)."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.companion.claims import (
    CELL,
    MAIN,
    NOT_RUN,
    REPRODUCED,
    Claim,
    all_of,
    figure_claim,
    general_claim,
    order_verdict,
)
from afa_lib.companion.curves import BASELINE, gain
from afa_lib.companion.intervals import Estimate, interval
from afa_lib.companion.published import ACQUISITION_TABLE1 as TABLE1

NAMES = {"eu-objective": "EU-Objective", "eu": "EU", "ibs-eu": "IBS-EU", "ibs-random": "IBS-Random"}
WON_BY_IBS_EU = ["iris", "wine", "protein"]

# Measure → case, such as a data set → policy → runs × phases. Each measure's part is from `by_dataset`.
Curves = Mapping[str, Mapping[str, Mapping[str, np.ndarray]]]


def leads(
    curves: Curves, cases: Iterable[str], policy: str, rival: str, measure: str = "F"
) -> tuple[dict[str, Estimate], Estimate]:
    """How far a policy's gain over Random is above a rival's: in each case, and on average."""
    cases = list(cases)
    gain_over = gain(measure)

    def each_and_mean(*means: np.ndarray) -> np.ndarray:
        by_case = zip(means[0::3], means[1::3], means[2::3], strict=True)
        each = [gain_over(ours, random) - gain_over(theirs, random) for ours, theirs, random in by_case]
        return np.stack([*each, np.mean(each, axis=0)], axis=-1)

    runs = [curves[measure][case][name] for case in cases for name in (policy, rival, BASELINE)]
    *each, mean = map(Estimate, *interval(*runs, statistic=each_and_mean))
    return dict(zip(cases, each, strict=True)), mean


def beats(
    curves: Curves,
    text: str,
    cases: Collection[str],
    policy: str,
    rival: str,
    measure: str = "F",
    **fields: Any,
) -> Claim:
    """The claim that `policy` is above `rival` in every case. `fields` are further fields of the `Claim`."""
    if not set(cases) <= set(curves[measure]):
        return Claim(text, "nothing, since a data set is missing", NOT_RUN, **fields)
    paper = None
    if measure == "F" and set(cases) <= set(TABLE1):
        # Table 1 holds gains over Random, whose own gain is 0.
        paper = {case: TABLE1[case][policy] - TABLE1[case].get(rival, 0) for case in cases}
    claim = general_claim(text, *leads(curves, cases, policy, rival, measure), paper, **fields)
    if rival == BASELINE and claim.verdict == REPRODUCED:
        return _held_against_ari(claim, leads(curves, cases, policy, rival, "ARI")[0].values())
    return claim


def eu_beats_random(curves: Curves, measure: str = "F") -> Claim:
    """The paper's central claim."""
    text = "EU beats Random on all four data sets"
    return beats(curves, text, TABLE1, "eu", BASELINE, measure, kind=MAIN, subject="eu over random")


def eu_beats_eu_objective(curves: Curves, measure: str = "F") -> Claim:
    """The paper calls EU-Objective ineffective "in contrast to" EU, so EU is what it must trail."""
    text = "EU beats EU-Objective on all four data sets"
    return beats(curves, text, TABLE1, "eu", "eu-objective", measure, kind=MAIN, subject="eu over objective")


def ibs_eu_beats_eu(curves: Curves, measure: str = "F") -> Claim:
    """On the data sets where Table 1 has IBS-EU as the best policy."""
    text = "IBS-EU beats EU on iris, wine and protein"
    return beats(curves, text, WON_BY_IBS_EU, "ibs-eu", "eu", measure, kind=MAIN, subject="ibs over eu")


def table_cells(curves: Curves, policy: str) -> list[Claim]:
    """A policy's column of Table 1, on the data sets that were run."""
    by_f, _ = leads(curves, curves["F"], policy, BASELINE)
    by_ari, _ = leads(curves, curves["F"], policy, BASELINE, "ARI")
    claims = []
    for dataset, ours in by_f.items():
        paper = TABLE1[dataset][policy]
        text = f"{NAMES[policy]} gains {paper}% on {dataset}"
        claim = figure_claim(text, paper, ours, kind=CELL, subject=policy)
        claims.append(_held_against_ari(claim, [by_ari[dataset]]) if ours.low > 0 else claim)
    return claims


def beside_paper(gains: pd.DataFrame, readings_of: Mapping[str, str]) -> pd.DataFrame:
    """Add the published figure to a table from `increases`, given {other reading of a policy: policy}."""
    paper = [
        TABLE1[dataset].get(readings_of.get(policy, policy), np.nan)
        for dataset, policy in zip(gains.dataset, gains.policy, strict=True)
    ]
    return gains.assign(paper=paper)[["dataset", "policy", "paper", "ours", "low", "high"]]


def _held_against_ari(claim: Claim, gains_in_ari: Iterable[Estimate]) -> Claim:
    """F also rises when clusters merge, so a gain over Random must show in ARI too."""
    by_ari = all_of(map(order_verdict, gains_in_ari))
    if by_ari == REPRODUCED:
        return claim
    return claim._replace(
        ours=f"{claim.ours}, but not clearly by ARI", verdict=all_of([claim.verdict, by_ari])
    )
