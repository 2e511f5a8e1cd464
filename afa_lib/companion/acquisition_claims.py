"""What Vu et al. say of their results at equal prices, each statement put as a test of a race.

The claims about prices are in the notebook acquisition/figure3, and `claims` has the rule for a verdict.
"""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import pandas as pd

from afa_lib.companion import published
from afa_lib.companion.claims import (
    CELL,
    INCONCLUSIVE,
    MAIN,
    NOT_REPRODUCED,
    NOT_RUN,
    REPRODUCED,
    TEXT,
    Claim,
    all_of,
    band,
    figure_claim,
    general_claim,
    order_verdict,
    verdict,
)
from afa_lib.companion.curves import (
    BASELINE,
    MEASURE_NAMES,
    by_dataset,
    curves,
    fifth,
    gain,
    lead,
    values_needed,
)
from afa_lib.companion.intervals import Estimate, interval

TABLE1 = published.ACQUISITION_TABLE1
WON_BY_IBS_EU = [name for name, row in TABLE1.items() if max(row, key=row.__getitem__) == "ibs-eu"]
NAMES = {"eu-objective": "EU-Objective", "eu": "EU", "ibs-eu": "IBS-EU", "ibs-random": "IBS-Random"}


class Evidence:
    """A race's curves, by one measure, and the paired differences that the claims ask for.

    Parameters
    ----------
    runs : what `race` returned.
    measure : "F" as in the paper, "ARI" or "NMI".
    """

    def __init__(self, runs: pd.DataFrame, measure: str = "F") -> None:
        self.runs, self.measure, self.policies = runs, measure, set(runs.policy.unique())
        self.curves, self._ari = by_dataset(runs, measure), by_dataset(runs, "ARI")
        self.lead, self.ari_gain = cache(self._lead), cache(self._ari_gain)

    def _lead(self, dataset: str, policy: str, *rivals: str) -> Estimate:
        return lead(self.curves[dataset], policy, *rivals, statistic=gain(self.measure))

    def _ari_gain(self, dataset: str, policy: str) -> Estimate:
        return lead(self._ari[dataset], policy, BASELINE, statistic=gain("ARI"))

    def lacks(self, datasets: Iterable[str], *policies: str) -> bool:
        return not (set(datasets) <= set(self.curves) and set(policies) <= self.policies)


def beside_paper(table: pd.DataFrame) -> pd.DataFrame:
    """Add the published figure to a table from `increases`. All readings of EU-Objective face the same."""
    policies = table.policy.str.removesuffix("-printed").str.removesuffix("-mean")
    keys = zip(table.dataset, policies, strict=True)
    paper = [TABLE1.get(dataset, {}).get(policy, np.nan) for dataset, policy in keys]
    return table.assign(paper=paper)[["dataset", "policy", "paper", "ours", "low", "high"]]


def table_cells(evidence: Evidence) -> list[Claim]:
    """The sixteen figures of Table 1. F also rises when clusters merge, so a gain must show in ARI too."""
    claims = []
    for dataset, row in TABLE1.items():
        for policy, paper in row.items():
            text = f"Table 1: {NAMES[policy]} on {dataset}, % increase in F"
            if evidence.lacks([dataset], policy):
                claims.append(_not_run(text, CELL))
                continue
            ours = evidence.lead(dataset, policy, BASELINE)
            claim = figure_claim(text, paper, ours, kind=CELL)._replace(subject=policy)
            if ours.low > 0 and (by_ari := order_verdict(evidence.ari_gain(dataset, policy))) != REPRODUCED:
                noted = f"{claim.ours}, with no clear gain in ARI"
                claim = claim._replace(ours=noted, verdict=all_of([claim.verdict, by_ari]))
            claims.append(claim)
    return claims


def eu_beats_random(evidence: Evidence) -> Claim:
    """The paper's central claim."""
    text = "EU beats Random on all four data sets"
    return _order(evidence, text, MAIN, TABLE1, "eu", BASELINE)._replace(subject="eu over random")


def eu_beats_eu_objective(evidence: Evidence) -> Claim:
    """The paper calls EU-Objective ineffective "in contrast to" EU, so EU is what it must trail."""
    text = "EU beats EU-Objective on all four data sets"
    return _order(evidence, text, MAIN, TABLE1, "eu", "eu-objective")._replace(subject="eu over eu-objective")


def ibs_eu_is_best(evidence: Evidence) -> Claim:
    """On the data sets where Table 1 has it so, against the best of the other policies that ran."""
    rivals = [name for name in NAMES if name == "eu" or (name != "ibs-eu" and name in evidence.policies)]
    text = "IBS-EU is the best policy on iris, wine and protein"
    return _order(evidence, text, MAIN, WON_BY_IBS_EU, "ibs-eu", *rivals)._replace(subject="ibs-eu best")


def ibs_random_beats_random(evidence: Evidence) -> Claim:
    """On the same three data sets."""
    text = "IBS-Random beats Random on iris, wine and protein"
    return _order(evidence, text, TEXT, WON_BY_IBS_EU, "ibs-random", BASELINE)


def ibs_eu_adds_a_little(evidence: Evidence) -> Claim:
    """Averaged over the data sets, IBS-EU must lead EU, and by less than EU leads Random."""
    text = "On average IBS-EU is better than EU, but not by much"
    if evidence.lacks(TABLE1, "eu", "ibs-eu"):
        return _not_run(text)

    def mean_of(combine: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Estimate:
        def statistic(*means: np.ndarray) -> np.ndarray:
            baseline, eu, ibs = means[0::3], means[1::3], means[2::3]
            gains = (np.mean(list(map(gain(evidence.measure), own, baseline)), axis=0) for own in (eu, ibs))
            return combine(*gains)

        runs = (evidence.curves[name][policy] for name in TABLE1 for policy in (BASELINE, "eu", "ibs-eu"))
        return interval(*runs, statistic=statistic)

    paper = float(np.mean([row["ibs-eu"] - row["eu"] for row in TABLE1.values()]))
    added, smaller = mean_of(lambda eu, ibs: ibs - eu), mean_of(lambda eu, ibs: eu - (ibs - eu))
    outcome = all_of([order_verdict(added, paper if evidence.measure == "F" else 0), order_verdict(smaller)])
    return Claim(text, f"by {paper:.1f} points", f"by {added:z.1f} points", outcome)


def best_fifth(evidence: Evidence) -> Claim:
    """The smallest and the largest of the four gains face the two ends of the published range."""
    text = "EU's gain in its best fifth of the phases, lowest and highest of the four data sets"
    if evidence.lacks(TABLE1, "eu"):
        return _not_run(text)
    runs = [evidence.curves[name][policy] for name in TABLE1 for policy in ("eu", BASELINE)]

    def end(pick: Callable[..., np.ndarray]) -> Estimate:
        return interval(*runs, statistic=lambda *c: pick(list(map(fifth("best"), c[::2], c[1::2])), axis=0))

    (low, high), lowest, highest = published.BEST_FIFTH_RANGE, end(np.min), end(np.max)
    outcome = all_of([verdict(low, lowest), verdict(high, highest)])
    return Claim(text, f"{low} and {high} percent", f"{lowest:z.1f} and {highest:z.1f} percent", outcome)


def values_for_target(evidence: Evidence, already_known: int = 0) -> list[Claim]:
    """The values that EU and Random need for the paper's F on iris, counting from `already_known`."""
    target, limit = published.IRIS_TARGET_F, published.IRIS_VALUES_NEEDED
    few = f"EU reaches an F of {target} on iris with fewer than {limit} values"
    twice = f"Random needs twice as many values as EU to reach an F of {target} on iris"
    if evidence.lacks(["iris"], "eu"):
        return [_not_run(few), _not_run(twice)]
    found = evidence.curves["iris"]
    counted = curves(evidence.runs[evidence.runs.dataset == "iris"], "bought")["eu"][0] + already_known

    def extra(eu: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        ours, theirs = (values_needed(curve, counted, target) for curve in (eu, baseline))
        return np.divide(theirs, ours, out=np.ones(np.shape(ours)), where=(ours != theirs) & (ours > 0)) - 1

    needed = interval(found["eu"], statistic=lambda eu: values_needed(eu, counted, target))
    spare = Estimate(limit - needed.value, limit - needed.high, limit - needed.low)
    more, factor = interval(found["eu"], found[BASELINE], statistic=extra), published.IRIS_RANDOM_FACTOR
    between = "between {:g} and {:g}".format(*np.add(band(factor - 1, slack=0), 1))
    values, times = f"{needed:.0f} values", f"{Estimate(*np.add(more, 1)):.2f} times"
    return [
        Claim(
            few,
            f"under {limit} values",
            values.replace("inf", "never"),
            order_verdict(spare),
            band=f"below {limit}",
        ),
        Claim(
            twice,
            f"{factor} times",
            times.replace("inf", "∞"),
            verdict(factor - 1, more, slack=0),
            band=between,
        ),
    ]


def measures_agree(runs: pd.DataFrame) -> Claim:
    """The three main claims must get the same verdicts by F, ARI and NMI, and none may be inconclusive."""
    text, tests = "The main results are the same by other measures", ORDERS[:3]
    by_measure = [Evidence(runs, measure) for measure in MEASURE_NAMES]
    found = [{test(evidence).verdict for evidence in by_measure} for test in tests]
    if any(NOT_RUN in verdicts for verdicts in found):
        return _not_run(text)
    same = sum(len(verdicts) == 1 and INCONCLUSIVE not in verdicts for verdicts in found)
    opposed = any({REPRODUCED, NOT_REPRODUCED} <= verdicts for verdicts in found)
    outcome = NOT_REPRODUCED if opposed else REPRODUCED if same == len(tests) else INCONCLUSIVE
    ours = f"{same} of {len(tests)} get one clear verdict by F, ARI and NMI"
    return Claim(text, "no qualitative difference", ours, outcome)


ORDERS = eu_beats_random, eu_beats_eu_objective, ibs_eu_is_best, ibs_random_beats_random, ibs_eu_adds_a_little


def claims_of(runs: pd.DataFrame, measure: str = "F") -> list[Claim]:
    """Every claim above that a race can test. The published figures are of F, so other measures test none."""
    evidence = Evidence(runs, measure)
    claims = [test(evidence) for test in ORDERS]
    if measure == "F":
        claims += [best_fifth(evidence), *values_for_target(evidence), *table_cells(evidence)]
    return [claim for claim in claims if claim.verdict != NOT_RUN]


def _order(
    evidence: Evidence, text: str, kind: str, datasets: Iterable[str], policy: str, *rivals: str
) -> Claim:
    """That `policy` is above its best rival on each data set. Over Random, it must also be so by ARI."""
    if evidence.lacks(datasets, policy, *rivals):
        return _not_run(text, kind)
    leads = {name: evidence.lead(name, policy, *rivals) for name in datasets}
    if evidence.measure != "F":
        return general_claim(text, leads, kind=kind)
    for name, ours in leads.items():
        if rivals == (BASELINE,) and ours.low > 0 and (ari := evidence.ari_gain(name, policy)).low <= 0:
            leads[name] = ari if ari.high <= 0 else ours._replace(low=0)
    paper = {name: TABLE1[name][policy] - max(TABLE1[name].get(r, 0) for r in rivals) for name in leads}
    return general_claim(text, leads, paper=paper, kind=kind)


def _not_run(text: str, kind: str = TEXT) -> Claim:
    return Claim(text, "", "a data set or a policy is missing", NOT_RUN, kind=kind)
