"""What the text of Vu et al. claims, each claim put as a test of a race's results."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd

from afa_lib.companion import published
from afa_lib.companion.claims import (
    NOT_REPRODUCED,
    NOT_RUN,
    REPRODUCED,
    Claim,
    Estimate,
    bootstrap_curves,
    general_claim,
    order_claim,
    verdict,
)
from afa_lib.companion.curves import BASELINE, MEASURE_NAMES, curves, fifth, gain, values_needed

TABLE1 = published.ACQUISITION_TABLE1
WON_BY_IBS_EU = [name for name, row in TABLE1.items() if max(row, key=row.__getitem__) == "ibs-eu"]
FIGURE2_ORDERS = {
    "a": [("eu", BASELINE), ("eu", "eu-objective")],
    "b": [("ibs-eu", "eu"), ("ibs-random", BASELINE)],
}


def with_printed_sign(runs: pd.DataFrame) -> pd.DataFrame:
    """The same race, with the printed formula in the role of EU-Objective."""
    return runs[runs.policy != "eu-objective"].replace({"policy": {"eu-objective-printed": "eu-objective"}})


def beside_paper(table: pd.DataFrame) -> pd.DataFrame:
    """Add the published figure to each row. Both signs of EU-Objective face the same one."""
    keys = zip(table.dataset, table.policy.str.removesuffix("-printed"), strict=True)
    paper = [TABLE1.get(dataset, {}).get(policy, np.nan) for dataset, policy in keys]
    return table.assign(paper=paper)[["dataset", "policy", "paper", "ours", "low", "high"]]


class Judge:
    """The verdicts that one race supports. A claim about a policy that did not take part is left out."""

    def __init__(self, runs: pd.DataFrame, reading: str = "", measure: str = "F") -> None:
        self.reading, self.measure, self.policies = reading, measure, set(runs.policy)
        parts = {str(name): phases for name, phases in runs.groupby("dataset", sort=False)}
        self.curves = {name: curves(phases, measure) for name, phases in parts.items()}
        self.ari = {name: curves(phases, "ARI") for name, phases in parts.items()}

    def lead(self, dataset: str, policy: str, *rivals: str) -> Estimate:
        """How far a policy's gain over Random is above the best of its rivals' gains."""
        statistic, found = gain(self.measure), self.curves[dataset]
        return bootstrap_curves(
            lambda base, own, *others: statistic(own, base) - np.max([statistic(c, base) for c in others], 0),
            *(found[name] for name in (BASELINE, policy, *rivals)),
        )

    def table_cells(self) -> list[Claim]:
        claims = []
        for dataset, row in TABLE1.items():
            for policy in (policy for policy in row if policy in self.policies):
                text = f"Table 1: {policy} on {dataset}, % increase in F"
                if dataset in self.curves:
                    ours = self.lead(dataset, policy, BASELINE)
                    claims.append(self._figure(text, row[policy], f"{row[policy]:g}", ours, dataset, policy))
                else:
                    claims.append(self._not_run(text, f"{row[policy]:g}"))
        return claims

    def best_fifth(self) -> list[Claim]:
        """A range is met by its nearest point."""
        low, high = published.BEST_FIFTH_RANGE
        claims = []
        for dataset in TABLE1:
            text, paper = f"EU's % increase in the best fifth of phases on {dataset}", f"{low} to {high}"
            if found := self.curves.get(dataset):
                ours = bootstrap_curves(fifth("best"), found["eu"], found[BASELINE])
                claims.append(self._figure(text, np.clip(ours.value, low, high), paper, ours, dataset, "eu"))
            else:
                claims.append(self._not_run(text, paper))
        return claims

    def orders(self) -> list[Claim]:
        three, rivals = WON_BY_IBS_EU, [name for name in TABLE1["iris"] if name != "ibs-eu"]
        wanted = [
            ("EU beats Random on every data set", TABLE1, "eu", [BASELINE]),
            ("EU-Objective is ineffective: EU beats it on every data set", TABLE1, "eu", ["eu-objective"]),
            (f"IBS-EU is the best policy on {', '.join(three)}", three, "ibs-eu", rivals),
            (f"IBS-Random beats Random on {', '.join(three)}", three, "ibs-random", [BASELINE]),
        ]
        claims = []
        for text, datasets, policy, against in wanted:
            present = [name for name in against if name in self.policies]
            if policy in self.policies and present:
                leads = {name: self.lead(name, policy, *present) for name in datasets if name in self.curves}
                if self.measure == "F" and against == [BASELINE]:
                    leads = {name: self._unless_ari_falls(lead, name, policy) for name, lead in leads.items()}
                claims.append(self._general(text, leads, datasets))
        if {"eu", "ibs-eu"} <= self.policies:
            statistic = gain(self.measure)
            margins = {
                name: bootstrap_curves(
                    lambda base, eu, ibs: statistic(eu, base) - (statistic(ibs, base) - statistic(eu, base)),
                    *(self.curves[name][policy] for policy in (BASELINE, "eu", "ibs-eu")),
                )
                for name in three
                if name in self.curves
            }
            claims.append(self._general("IBS-EU adds less to EU than EU adds to Random", margins, three))
        return claims

    def figure2(self, panel: str, dataset: str) -> list[Claim]:
        return [
            order_claim(
                f"Figure 2({panel}): {policy} is above {rival} on {dataset}",
                self.lead(dataset, policy, rival),
                self.reading,
            )
            for policy, rival in FIGURE2_ORDERS[panel]
            if {policy, rival} <= self.policies and dataset in self.curves
        ]

    def all(self) -> list[Claim]:
        """The published numbers are about F; under another measure only the orders can be checked."""
        figures = [*self.table_cells(), *self.best_fifth()] if self.measure == "F" else []
        return [*figures, *self.orders()]

    def _ari_gains(self, dataset: str, policy: str) -> bool:
        return bool(self.ari[dataset][policy].mean() > self.ari[dataset][BASELINE].mean())

    def _unless_ari_falls(self, lead: Estimate, dataset: str, policy: str) -> Estimate:
        return lead if self._ari_gains(dataset, policy) else lead._replace(low=min(lead.low, 0))

    def _figure(
        self, text: str, paper: float, shown: str, ours: Estimate, dataset: str, policy: str
    ) -> Claim:
        """F also rises when clusters merge, so a gain in F counts only if ARI gains too."""
        if ours.value > 0 and not self._ari_gains(dataset, policy):
            return Claim(text, shown, f"{ours:z.1f}, but ARI falls", NOT_REPRODUCED, self.reading)
        return Claim(text, shown, f"{ours:z.1f}", verdict(paper, ours), self.reading)

    def _general(self, text: str, leads: dict[str, Estimate], datasets: Iterable[str]) -> Claim:
        if set(datasets) - set(leads):
            return self._not_run(text, "holds in all")
        return general_claim(text, leads, self.reading)

    def _not_run(self, text: str, paper: str) -> Claim:
        return Claim(text, paper, "a data set is missing", NOT_RUN, self.reading)


def target_claims(iris: pd.DataFrame, reading: str = "", already_known: int = 0) -> list[Claim]:
    """The values that EU and Random need for the paper's F on iris, counting from `already_known`."""
    found, counted = curves(iris), curves(iris, "bought")["eu"][0] + already_known
    target, limit, factor = (
        published.IRIS_TARGET_F,
        published.IRIS_VALUES_NEEDED,
        published.IRIS_RANDOM_FACTOR,
    )

    def extra(eu: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        ours, theirs = (values_needed(curve, counted, target) for curve in (eu, baseline))
        return np.divide(theirs, ours, out=np.ones(np.shape(ours)), where=(ours != theirs) & (ours > 0)) - 1

    needed = bootstrap_curves(lambda eu: values_needed(eu, counted, target), found["eu"])
    more = bootstrap_curves(extra, found["eu"], found[BASELINE])
    measurable = np.isfinite(more.value)
    return [
        Claim(
            f"EU reaches F = {target} on iris with few values",
            f"under {limit}",
            f"{needed:.0f}".replace("inf", "never"),
            REPRODUCED if needed.high < limit else NOT_REPRODUCED,
            reading,
        ),
        Claim(
            f"Random needs more values than EU for F = {target} on iris, as a factor",
            f"{factor}",
            f"{Estimate(*np.add(more, 1)):.2f}".replace("inf", "never"),
            verdict(factor - 1, more) if measurable else order_claim("", more).verdict,
            reading,
        ),
    ]


def measure_claim(runs: pd.DataFrame) -> Claim:
    """A qualitative difference is a pair of policies that two measures put, clearly, in opposite orders."""
    judges = [Judge(runs, measure=measure) for measure in MEASURE_NAMES]
    pairs = [
        (name, *pair) for name in runs.dataset.unique() for pair in combinations(runs.policy.unique(), 2)
    ]
    opposed = 0
    for pair in pairs:
        leads = [judge.lead(*pair) for judge in judges]
        opposed += any(lead.low > 0 for lead in leads) and any(lead.high < 0 for lead in leads)
    ours = f"{opposed} of {len(pairs)} pairs of policies change order"
    return Claim(
        "F, ARI and NMI rank the policies alike",
        "no difference",
        ours,
        NOT_REPRODUCED if opposed else REPRODUCED,
    )


def flips(claims: Iterable[Claim], default: Iterable[Claim]) -> list[Claim]:
    """The verdicts that differ from the default reading's, at the same number of runs."""
    before = {claim.claim: claim.verdict for claim in default}
    return [c for c in claims if c.verdict != before[c.claim] and NOT_RUN not in (c.verdict, before[c.claim])]
