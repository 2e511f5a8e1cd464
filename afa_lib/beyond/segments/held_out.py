"""What segments earn on rows that they were not fitted to, and which column that gain rests on."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.folds import assign_folds, independent_cases
from afa_lib.beyond.segments.limits import capacities
from afa_lib.beyond.segments.logs import Log
from afa_lib.beyond.segments.scoring import baseline_and_room
from afa_lib.clustering.kmeans import MaskedKMeans
from afa_lib.companion.intervals import Estimate, interval
from afa_lib.companion.writing import markdown_text
from afa_lib.utility.payoffs import LOG, advantages, earned

if TYPE_CHECKING:
    from afa_lib.your_data.history import History

N_FOLDS = 5
MOST_ROWS = 10_000
MOST_LOG_ROWS = 100_000  # a row of a log says far less than one whose payoffs are all known
COUNTS = (1, 2, 3, 5, 8)
MOST = 0.5  # of the gain
LEANED_ON = 0.15  # the importance from which a column is worth the fits without it
SEGMENTS, PROTOTYPES, RULES, K_MEANS = "segments for payoff", "prototypes", "rules", "plain k-means"


class HeldOut:
    """Five-fold cross-validation of `UtilityClustering`, against the best single action for all rows.

    Copies of a row, and the rows of a group, share a fold and count as one case in the intervals. From a log,
    the payoffs are estimated anew for each fold, so that neither the model of the reward nor the segments
    have seen the rows that judge them. Every comparison uses the same folds, so that rows are paired.

    Parameters
    ----------
    history : past rows from `read_history`, or a `Log`.
    n_clusters, limits, method : as for `UtilityClustering`. Give limits as shares of the rows.
    seed : of the folds and the fits.

    Attributes
    ----------
    gain : what the segments earn per row over `single_action`, with its 95% interval.
    single_action : the best action for all rows. It is chosen with hindsight, which understates the gain.
    attainable : what the best action for each row would gain; NaN for a log, which cannot show that.
    payoff : rows × actions, on which the decisions are judged.
    """

    def __init__(
        self,
        history: "History | Log",
        n_clusters: int = 5,
        seed: int = 0,
        limits: Any = None,
        method: str = "auto",
    ) -> None:
        self.history, self.n_clusters, self.seed = history, n_clusters, seed
        self.limits, self.method = limits, method
        if isinstance(history, Log):
            self.log: Log | None = history
            cases = history.cases
        else:
            self.log, known = history.log, history.payoff
            cases = self.log.cases if self.log else independent_cases(history.features, known, history.groups)
        rng, most = np.random.default_rng(seed), MOST_LOG_ROWS if self.log else MOST_ROWS
        self.sampled = len(cases) > most
        rows = np.sort(rng.choice(len(cases), most, replace=False)) if self.sampled else np.arange(len(cases))
        self.features, self.cases = history.features.iloc[rows], pd.factorize(cases[rows])[0]
        if (n_cases := self.cases.max() + 1) < 2 * N_FOLDS:
            raise ValueError(
                f"The rows are copies or groups of only {n_cases} cases; a test takes {2 * N_FOLDS}."
            )
        folds = assign_folds(self.cases, N_FOLDS, rng)
        self.folds = [
            (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(N_FOLDS)
        ]
        self._payoffs = [
            (self.log.payoff(learn_from=rows[fitted]) if self.log else known).iloc[rows]
            for fitted, _ in self.folds
        ]
        self.payoff = self._payoffs[0].copy()
        self.payoff[:] = np.stack(self._payoffs)[folds, np.arange(len(rows))]
        self.digits = decimals(self.payoff)
        self.single_action, attainable = single_action(self.payoff, limits)
        self.attainable = np.nan if self.log else attainable
        self._actions: dict[tuple, np.ndarray] = {}

    def actions(self, method: str = SEGMENTS, n_clusters: int = 0, columns: Any = None) -> np.ndarray:
        """Each row's action, as a position, from a model that was fitted to the other folds."""
        features = self.features if columns is None else self.features[columns]
        method, n_clusters = self.method if method == SEGMENTS else method, n_clusters or self.n_clusters
        key = (method, n_clusters, *features.columns)
        if key not in self._actions:
            chosen = np.full(len(features), self.payoff.columns.get_loc(self.single_action))
            if n_clusters > 1 and not features.columns.empty:
                for (fitted, held), payoff in zip(self.folds, self._payoffs, strict=True):
                    model = self._model(method, n_clusters, features.iloc[fitted])
                    model.fit(features.iloc[fitted], payoff.iloc[fitted], groups=self.cases[fitted])
                    chosen[held] = self.payoff.columns.get_indexer(model.decide(features.iloc[held]))
            self._actions[key] = chosen
        return self._actions[key]

    def gains(self, method: str = SEGMENTS, n_clusters: int = 0, columns: Any = None) -> np.ndarray:
        """What each row earns over the best single action."""
        actions = self.actions(method, n_clusters, columns)
        return earned(self.payoff, actions) - self.payoff[self.single_action].to_numpy()

    def given(self, action: Hashable, method: str = SEGMENTS) -> np.ndarray:
        """Which rows get this action."""
        return self.actions(method) == self.payoff.columns.get_loc(action)

    @cached_property
    def gain(self) -> Estimate:
        return Estimate(*self._gain_table([self.actions()]).iloc[0])

    def lead(self, method: str, over: str) -> Estimate:
        """How much more one method earns per row than another."""
        return self._mean(self.gains(method) - self.gains(over))

    def verdict(self) -> str:
        """The gain per row over one action for everyone and over plain k-means, in Markdown."""
        within = ", within the limits," if self.limits else ""
        single, spec = f"*{markdown_text(self.single_action)}*", f"z,.{self.digits}f"
        if self.attainable <= 0:
            return f"**Nothing is attainable:** {single} is{within} the best action for every row."
        assumption = self.log.assumption if self.log else ""
        pay = "The segments pay, if the assumption below holds" if assumption else "The segments pay"
        sentences = [
            f"**{pay if self.gain.low > 0 else 'No clear gain: one action for all is as safe'}.** Per "
            f"held-out row, with 95% intervals, they earn **{self.gain:{spec}}** over {single} for "
            f"everyone, and **{self.lead(SEGMENTS, K_MEANS):{spec}}** over plain k-means."
        ]
        if self.log:
            n_rows = len(self.history.features)
            total = format(Estimate(*(n_rows * np.array(self.gain))), f"z,.{max(0, self.digits - 3)}f")
            sentences.append(f"Over {n_rows:,} rows, the gain after costs comes to {total}.")
        else:
            sentences.append(
                f"The best action for each row{within} would gain {self.attainable:{spec}}, so they capture "
                f"{self.gain.value / self.attainable:z.0%} of what is attainable."
            )
        if self.sampled:
            sentences.append(f"This was measured on a sample of {len(self.payoff):,} rows.")
        return " ".join(sentences) + (f"\n\n{markdown_text(assumption)}" if assumption else "")

    def by_method(self) -> pd.DataFrame:
        """The gain of prototypes, of rules and of plain k-means, and that of each action for everyone."""
        methods = [PROTOTYPES, RULES, K_MEANS]
        table = self._gain_table([self.actions(method) for method in methods]).set_axis(methods)
        table = pd.concat([table, self._single_gains.rename(index="{} for everyone".format)])
        table.insert(0, "payoff per row", table["gain per row"] + self.payoff[self.single_action].mean())
        return table.rename_axis("method")

    def rules_verdict(self) -> str:
        """What is gained or lost by drawing the segments as readable rules, in Markdown."""
        lead, spec = self.lead(RULES, PROTOTYPES), f"z,.{self.digits}f"
        finding = "Rules earn about as much as prototypes"
        if lead.low > 0 or lead.high < 0:
            finding = f"Rules earn {'more' if lead.low > 0 else 'less'} than prototypes"
        return f"**{finding}:** the difference is {lead:{spec}} per held-out row."

    def by_count(self) -> pd.DataFrame:
        """The gain against the number of segments that is allowed, for the segments and for plain k-means."""
        tried = COUNTS[:2] if len(self.payoff) > MOST_ROWS else COUNTS  # each count takes ten fits
        counts = sorted({*tried, self.n_clusters})
        lines = pd.MultiIndex.from_product([[SEGMENTS, K_MEANS], counts], names=["method", "segments"])
        return self._gain_table([self.actions(method, count) for method, count in lines]).set_axis(lines)

    def gain_from(self, name: Hashable) -> float:
        """The held-out gain of the best action for each of a column's categories, or ranges of numbers."""
        column, chosen = self.features[name], np.empty(len(self.payoff), int)
        levels = pd.factorize(column)[0] + 1  # a gap is a level too
        for (fitted, held), frame in zip(self.folds, self._payoffs, strict=True):
            payoff = frame.to_numpy()[fitted]
            if pd.api.types.is_numeric_dtype(column):
                leaf = max(3, len(fitted) // 20) if self.log else 3
                tree = DecisionTreeRegressor(
                    max_leaf_nodes=self.n_clusters + 1, min_samples_leaf=leaf, random_state=0
                )
                ranks = column.rank().to_frame().to_numpy(float, na_value=np.nan)
                lead = advantages(payoff)
                levels = tree.fit(ranks[fitted], lead / (np.abs(lead).max() or 1)).apply(ranks)
            totals = np.tile(1e-9 * payoff.mean(axis=0), (levels.max() + 1, 1))  # decides for unseen levels
            np.add.at(totals, levels[fitted], payoff)
            chosen[held] = totals.argmax(axis=1)[levels[held]]
        return float(earned(self.payoff, chosen).mean() - self.payoff[self.single_action].mean())

    def leak_warning(self, model: UtilityClustering) -> str:
        """Names, in Markdown, each column that most of the gain needs, or that earns most of it alone."""
        if self.limits:  # they cap what any column can earn
            return HeldOut(self.history, self.n_clusters, self.seed, method=self.method).leak_warning(model)
        if not self.gain.low > 0:
            return "There is no clear gain to trace to a column."
        columns = self.features.columns
        alone = pd.Series([self.gain_from(name) / self.gain.value for name in columns], columns)
        left = {
            name: self.gains(columns=columns.drop(name)).mean() / self.gain.value
            for name in columns[model.feature_importances_ >= LEANED_ON]
        }
        needed, enough = [], []
        for name, share in alone.sort_values(ascending=False, kind="stable").items():
            fact = f"- *{markdown_text(name)}*: alone it earns {share:z.0%} of the gain"
            fact += f", and without it {left[name]:z.0%} remains." if name in left else "."
            if left.get(name, 1) < 1 - MOST:
                needed.append(fact)
            elif share > MOST:
                enough.append(fact)
        if not needed and not enough:
            best = f"*{markdown_text(alone.idxmax())}*, earns {alone.max():z.0%}"
            return f"No column carries most of the gain. The best one alone, {best} of it."
        findings = {
            "Most of the gain is lost without any one of these:": needed,
            "The segments can do without any one of these, but each tells much by itself:": enough,
        }
        opening = (
            "**A sign to check.** A column below is fine if you know it before you decide. If it is only "
            "filled in after the outcome, it belongs in `ignore`."
        )
        return "\n\n".join(
            [opening, *(f"{title}\n\n" + "\n".join(facts) for title, facts in findings.items() if facts)]
        )

    def _model(self, method: str, n_clusters: int, features: pd.DataFrame) -> UtilityClustering:
        model = UtilityClustering(min(n_clusters, len(features)), limits=self.limits, random_state=self.seed)
        if method != K_MEANS:
            return model.set_params(method=method)
        return model.set_params(
            method={}, clusterer=MaskedKMeans(min(n_clusters, len(features.drop_duplicates())))
        )

    def _for_all(self) -> pd.DataFrame:
        """The payoffs of the actions that every row may get."""
        return self.payoff.loc[
            :, capacities(self.limits, self.payoff.columns, len(self.payoff)) >= len(self.payoff)
        ]

    @cached_property
    def _single_gains(self) -> pd.DataFrame:
        """What each action for everyone earns over the best of them."""
        for_all = self._for_all()
        estimate = self._mean(for_all.sub(for_all[self.single_action], axis=0))
        return pd.DataFrame(np.transpose(estimate), for_all.columns, ["gain per row", "low", "high"])

    def _gain_table(self, choices: Sequence[np.ndarray]) -> pd.DataFrame:
        """Gains over the best single action, with intervals that allow for its looking best by luck.

        The lower end is the lowest against any action. The upper end is also taken against the mean of the
        actions that may be the best, which has had no such luck.
        """
        for_all = self._for_all()
        contenders = for_all.loc[:, self._single_gains["high"] >= 0].mean(axis=1)
        baselines = np.column_stack([for_all[self.single_action], contenders, for_all])
        paid = np.column_stack([earned(self.payoff, actions) for actions in choices])
        value, low, high = self._mean(paid[:, :, None] - baselines[:, None, :])
        varied = [np.ptp(actions) > 0 for actions in choices]  # one action cannot beat the best one
        high = np.minimum(high[:, :2].max(axis=1), np.where(varied, np.inf, 0))
        return pd.DataFrame({"gain per row": value[:, 0], "low": low.min(axis=1), "high": high})

    def _mean(self, values: Any) -> Estimate:
        """The mean over the rows, with an interval from resampling whole cases."""
        values = np.asarray(values)
        sums = np.zeros((self.cases.max() + 1, *values.shape[1:]))
        np.add.at(sums, self.cases, values)
        sizes = np.bincount(self.cases).reshape(-1, *[1] * (values.ndim - 1))
        return interval(sums, sizes, statistic=np.divide)


def single_action(payoff: pd.DataFrame, limits: Mapping[Hashable, float] | None) -> tuple[Hashable, float]:
    """The best action that every row may get, and what the best choice within the limits gains per row."""
    single, room = baseline_and_room(payoff.to_numpy(), capacities(limits, payoff.columns, len(payoff)))
    return payoff.columns[single], room / len(payoff)


def decimals(payoff: pd.DataFrame) -> int:
    """Enough decimal places to show a hundredth of the typical stake; from a log, a thousandth."""
    stake = (payoff.max(axis=1) - payoff.min(axis=1)).mean()
    return max(2, 2 + (LOG in payoff.attrs) - math.floor(math.log10(stake or 1)))
