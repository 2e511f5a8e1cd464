"""What segments earn on rows that they were not fitted to, and which column that gain rests on."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.experiments.arms import LEANED_ON
from afa_lib.beyond.segments.experiments.logs import Log, log_of
from afa_lib.beyond.segments.fitting import EVIDENCE
from afa_lib.beyond.segments.folds import assign_folds, independent_groups
from afa_lib.beyond.segments.limits import capacities_of
from afa_lib.beyond.segments.problem import Problem, pose
from afa_lib.beyond.segments.scoring import baseline_and_room, best_single
from afa_lib.beyond.segments.stakes import advantages
from afa_lib.clustering.kmeans import MaskedKMeans
from afa_lib.companion.intervals import Estimate, interval
from afa_lib.utility.payoffs import earned

N_FOLDS = 5
MOST_ROWS = 10_000
MOST_LOG_ROWS = 100_000  # a row of a log says far less than one whose payoffs are all known
COUNTS = (1, 2, 3, 5, 8)
SEGMENTS, PROTOTYPES, RULES, K_MEANS = "segments for payoff", "prototypes", "rules", "plain k-means"


class PastRows(Protocol):
    """What a test needs of a history, such as `read_history` gives."""

    payoff: pd.DataFrame
    groups: pd.Series | None
    log: Log | None

    @property
    def features(self) -> pd.DataFrame: ...


class HeldOut:
    """Five-fold cross-validation of `UtilityClustering`, and the decision that follows from it.

    Copies of a row, and the rows of a group, share a fold and count once in the intervals. From a log,
    the payoffs are estimated anew for each fold, so that neither the model of the reward nor the segments
    have seen the rows that judge them. Every comparison uses the same folds, so that rows are paired.

    Parameters
    ----------
    history : past rows from `read_history`, or a `Log`.
    n_clusters, limits, method, evidence, known_before : as for `UtilityClustering`. Give limits as shares
        of the rows.
    seed : of the folds and the fits.

    Attributes
    ----------
    gain : what the segments earn per row over `single_action`, with its 95% interval.
    segmented : whether that gain clears `evidence`. If not, the decision is `single_action` for all.
    model : the decision, fitted to all rows.
    single_action : the best action for all rows. It is chosen with hindsight, which understates the gain.
    attainable : what the best action for each row would gain; NaN for a log, which cannot show that.
    payoff : rows × actions, on which the decisions are judged.
    """

    def __init__(
        self,
        history: PastRows | Log,
        n_clusters: int = 5,
        seed: int = 0,
        limits: Any = None,
        method: str = "auto",
        evidence: float = EVIDENCE,
        known_before: Iterable[Hashable] = (),
    ) -> None:
        self.history, self.n_clusters, self.seed = history, n_clusters, seed
        self.limits, self.method, self.evidence = limits, method, evidence
        self.known_before = known_before
        self.log = history if isinstance(history, Log) else history.log
        if isinstance(history, Log):
            groups = history.groups
        elif history.log:
            groups = history.log.groups
        else:
            groups = independent_groups(history.features, history.payoff, history.groups)
        rng, most = np.random.default_rng(seed), MOST_LOG_ROWS if self.log else MOST_ROWS
        self.sampled = len(groups) > most
        rows = np.sort(rng.permutation(len(groups))[:most]) if self.sampled else np.arange(len(groups))
        self.features, self.groups = history.features.iloc[rows], pd.factorize(groups[rows])[0]
        if (n_groups := self.groups.max() + 1) < 2 * N_FOLDS:
            raise ValueError(f"The rows form only {n_groups} independent groups; a test takes {2 * N_FOLDS}.")
        folds = assign_folds(self.groups, N_FOLDS, rng)
        self.folds = [
            (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(N_FOLDS)
        ]
        self._payoffs = [self._payoff_learnt_from(rows[fitted]).iloc[rows] for fitted, _ in self.folds]
        self.payoff = self._payoffs[0].copy()
        self.payoff[:] = np.stack(self._payoffs)[folds, np.arange(len(rows))]
        self.digits = decimals(self.payoff)
        self._capacities = capacities_of(limits, self.payoff.columns, len(rows))
        self.single_action = self.payoff.columns[best_single(self.payoff.to_numpy(), self._capacities)]
        self.attainable = np.nan if self.log else single_action(self.payoff, limits)[1]
        self._models: dict[tuple, list[UtilityClustering]] = {}
        self._actions: dict[tuple, np.ndarray] = {}

    @cached_property
    def segmented(self) -> bool:
        value, low, _ = self.gain
        standard_error = (value - low) / stats.norm.ppf(0.975)
        return bool(value > self.evidence * standard_error) if standard_error else bool(value > 0)

    @cached_property
    def model(self) -> UtilityClustering:
        """Fitted to all rows. This test takes the place of the model's own, so that the two cannot differ."""
        model = self._model(self.method, self.n_clusters, self.history.features)
        if not self.segmented:
            model.set_params(evidence=np.inf)
            if self.limits:  # nor has a scarce action shown its worth
                model.set_params(limits=dict.fromkeys(self.payoff.columns.drop(self._for_all().columns), 0))
        if isinstance(self.history, Log):
            return model.fit(self.history.features, self.history)
        if self.log:
            return model.fit(self.history.features, self.log)
        model.set_params(known_before=self.known_before)
        return model.fit(self.history.features, self.history.payoff, self.history.groups)

    def with_gaps_of(self, new: pd.DataFrame) -> Self:
        """The same decision, judged on held-out rows that know as little as those of `new` do.

        Each row takes the gaps of a random new row, as far as that makes each column's gaps as frequent.
        """
        gaps, rng = new[self.features.columns].isna().to_numpy(), np.random.default_rng(self.seed)
        have, wanted = self.features.isna().to_numpy().mean(axis=0), gaps.mean(axis=0)
        chance = np.divide(wanted - have, wanted * (1 - have), out=np.zeros(len(have)), where=wanted > have)
        n_rows = len(self.features)
        hidden = gaps[rng.integers(len(gaps), size=n_rows)] & (rng.random((n_rows, 1)) < chance)
        test = copy(self)
        test.segmented, test._problems = self.segmented, self._problems
        test.features, test._actions = self.features.mask(hidden), {}
        for judged in "gain", "_decided":
            vars(test).pop(judged, None)
        return test

    def gain_over(self, usual_action: Hashable) -> Estimate:
        """What the decision earns per row over giving every row the `usual_action`."""
        return self._mean(self._gains_over(usual_action))

    def profit_curve(self, usual_action: Hashable, n_points: int = 20) -> pd.DataFrame:
        """What it earns to work down the list of the rows that the decision treats otherwise than usual.

        The list has the best expected gain first, and the rows further down keep the `usual_action`. The
        index is the share of the list that is worked. `share of rows` is that of all rows, and so is
        `gain per row`, whose last value is `gain_over`. Each fold has a list of its own.
        """
        gains, usual = self._gains_over(usual_action), self.payoff.columns.get_loc(usual_action)
        place = np.full(len(gains), np.inf)
        for (_, held), model in zip(self.folds, self._fitted(self.method, self.n_clusters), strict=True):
            listed = held[self._decided[held] != usual]
            if len(listed):
                expected = model.expected_payoff(self.features.iloc[listed]).to_numpy()
                order = np.argsort(
                    expected[:, usual] - earned(expected, self._decided[listed]), kind="stable"
                )
                place[listed[order]] = (np.arange(len(listed)) + 0.5) / len(listed)
        depths = pd.Index(np.arange(n_points + 1) / n_points, name="share of the list")
        worked = place[:, None] <= depths.to_numpy()
        value, low, high = self._mean(worked * gains[:, None])
        curve = {"share of rows": worked.mean(axis=0), "gain per row": value, "low": low, "high": high}
        return pd.DataFrame(curve, depths)

    def single_lead(self) -> tuple[Hashable, Estimate]:
        """The next best action for all rows, and what `single_action` earns per row over it."""
        others = self._for_all().drop(columns=[self.single_action])
        if others.columns.empty:
            return self.single_action, Estimate(0.0, 0.0, 0.0)
        next_best = others.mean().idxmax()
        return next_best, self._mean(self.payoff[self.single_action] - others[next_best])

    def actions(self, method: str = SEGMENTS, n_clusters: int = 0, columns: Any = None) -> np.ndarray:
        """Each row's action, as a position, from a model that was fitted to the other folds."""
        features = self.features if columns is None else self.features[columns]
        method, n_clusters = self.method if method == SEGMENTS else method, n_clusters or self.n_clusters
        key = (method, n_clusters, *features.columns)
        if key not in self._actions:
            chosen = np.full(len(features), self.payoff.columns.get_loc(self.single_action))
            if n_clusters > 1 and not features.columns.empty:
                for (_, held), model in zip(
                    self.folds, self._fitted(method, n_clusters, columns), strict=True
                ):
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

    def by_method(self) -> pd.DataFrame:
        """The gain of prototypes, of rules and of plain k-means, and that of each action for everyone."""
        methods = [PROTOTYPES, RULES, K_MEANS]
        table = self._gain_table([self.actions(method) for method in methods]).set_axis(methods)
        table = pd.concat([table, self._single_gains.rename(index="{} for everyone".format)])
        table.insert(0, "payoff per row", table["gain per row"] + self.payoff[self.single_action].mean())
        return table.rename_axis("method")

    def by_count(self, counts: Iterable[int] = ()) -> pd.DataFrame:
        """The gain against the number of segments that is allowed, for the segments and for plain k-means."""
        tried = COUNTS[:2] if len(self.payoff) > MOST_ROWS else COUNTS  # each count takes ten fits
        counts = sorted({*(counts or tried), self.n_clusters})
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

    def reliance(self, model: UtilityClustering) -> pd.DataFrame:
        """For each column, the share of the gain that it earns `alone`, and that remains `without` it.

        The second is NaN for a column that `model` hardly uses. There are no lines without a clear gain.
        """
        if self.limits:  # they cap what any column can earn
            return HeldOut(self.history, self.n_clusters, self.seed, method=self.method).reliance(model)
        shares = pd.DataFrame(np.nan, self.features.columns, ["alone", "without"])
        if not (self.segmented and self.gain.value > 0):
            return shares[:0]
        shares["alone"] = [self.gain_from(name) for name in shares.index]
        for name in shares.index[model.feature_importances_ >= LEANED_ON]:
            shares.loc[name, "without"] = self.gains(columns=shares.index.drop(name)).mean()
        return (shares / self.gain.value).sort_values("alone", ascending=False, kind="stable")

    def _payoff_learnt_from(self, rows: np.ndarray) -> pd.DataFrame:
        if isinstance(self.history, Log):
            return self.history.payoff(rows)
        return self.log.payoff(rows) if self.log else self.history.payoff

    @cached_property
    def _problems(self) -> list[Problem]:
        return self._posed(self.features)

    def _posed(self, features: pd.DataFrame) -> list[Problem]:
        """The fitted rows of each fold. Whoever read the history has checked its columns."""
        return [
            pose(
                features.iloc[fitted],
                payoff.iloc[fitted],
                self.groups[fitted],
                (),
                features.columns,
                self.seed,
            )
            for (fitted, _), payoff in zip(self.folds, self._payoffs, strict=True)
        ]

    def _fitted(self, method: str, n_clusters: int, columns: Any = None) -> list[UtilityClustering]:
        """A model for each fold."""
        if columns is not None:
            problems = self._posed(self.features[columns])
            return [self._model(method, n_clusters, own.features).solve(own) for own in problems]
        if (method, n_clusters) not in self._models:
            models = [self._model(method, n_clusters, own.features).solve(own) for own in self._problems]
            self._models[method, n_clusters] = models
        return self._models[method, n_clusters]

    def _model(self, method: str, n_clusters: int, features: pd.DataFrame) -> UtilityClustering:
        # Under limits, a gain may come from a scarce action that helps all rows alike, and prove no segments.
        evidence = self.evidence if self.limits else -np.inf
        model = UtilityClustering(min(n_clusters, len(features)), evidence=evidence, random_state=self.seed)
        model.set_params(limits=self.limits)
        if method != K_MEANS:
            return model.set_params(method=method)
        return model.set_params(
            method={}, clusterer=MaskedKMeans(min(n_clusters, len(features.drop_duplicates())))
        )

    @cached_property
    def _decided(self) -> np.ndarray:
        """Each row's action under the decision."""
        return self.actions() if self.segmented else self.actions(n_clusters=1)

    def _gains_over(self, usual_action: Hashable) -> np.ndarray:
        if usual_action not in self.payoff.columns:
            raise ValueError(
                f"The usual action is {usual_action!r}, but the actions are {self.payoff.columns.tolist()}."
            )
        return earned(self.payoff, self._decided) - self.payoff[usual_action].to_numpy()

    def _for_all(self) -> pd.DataFrame:
        """The payoffs of the actions that every row may get."""
        return self.payoff.loc[:, self._capacities >= len(self.payoff)]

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
        """The mean over the rows, with an interval from resampling whole groups."""
        values = np.asarray(values)
        sums = np.zeros((self.groups.max() + 1, *values.shape[1:]))
        np.add.at(sums, self.groups, values)
        sizes = np.bincount(self.groups).reshape(-1, *[1] * (values.ndim - 1))
        return interval(sums, sizes, statistic=np.divide)


def single_action(payoff: pd.DataFrame, limits: Mapping[Hashable, float] | None) -> tuple[Hashable, float]:
    """The best action that every row may get, and what the best choice within the limits gains per row."""
    single, room = baseline_and_room(payoff.to_numpy(), capacities_of(limits, payoff.columns, len(payoff)))
    return payoff.columns[single], room / len(payoff)


def decimals(payoff: pd.DataFrame) -> int:
    """Enough decimal places to show a hundredth of the typical stake; from a log, a thousandth."""
    stake = (payoff.max(axis=1) - payoff.min(axis=1)).mean()
    return max(2, (3 if log_of(payoff) else 2) - math.floor(math.log10(stake or 1)))
