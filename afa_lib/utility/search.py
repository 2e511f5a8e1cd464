"""The local search of Raj and Ravindran: cluster, decide, score, move to a neighbouring setting.

A *setting* gives a value to each hyper-parameter of the clusterer. The notebook utility/framework builds the
same search in plain NumPy, and asserts that the two agree.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from afa_lib.utility.clusterers import Clustering
from afa_lib.utility.decisions import Infeasible, Rule, Valuation, best_action, decide
from afa_lib.utility.knobs import Knob

Setting = dict[str, Any]

# Two clusterings that lead to the same actions add the same payoffs in different orders.
ROUNDING = 1e-10


@dataclass
class Landscape:
    """The search space as a strategy sees it: each setting's neighbours, and its utility, computed once."""

    knobs: Mapping[str, Knob]
    evaluate: Callable[[Setting], float]
    seen: dict[tuple, float]

    def neighbours(self, setting: Setting) -> dict[Hashable, Setting]:
        """{move: setting after it}, for the moves that change one hyper-parameter by one step."""
        return {
            (name, move): {**setting, name: value}
            for name, knob in self.knobs.items()
            for move, value in knob.neighbours(setting[name]).items()
        }

    def utility(self, setting: Setting) -> float:
        """A setting that allows no clustering or no decision is worth −∞, so the search avoids it."""
        key = tuple(setting.values())
        if key not in self.seen:
            try:
                self.seen[key] = self.evaluate(setting)
            except Infeasible:
                self.seen[key] = -np.inf
        return self.seen[key]

    def improves(self, new: Setting, old: Setting) -> bool:
        """Whether `new` earns more than `old`, beyond rounding error."""
        return self.utility(new) > self.utility(old) + ROUNDING * abs(self.utility(old))


Strategy = Callable[[Landscape, Setting, np.random.Generator], Iterator[Setting]]


def best_with_momentum(landscape: Landscape, setting: Setting, rng: np.random.Generator) -> Iterator[Setting]:
    """Steepest ascent with momentum (the paper's experiment 1).

    Take the best move, repeat it while it pays, and look around again. `rng` breaks ties between moves.
    Yields each accepted setting, and ends where no neighbour is better.
    """
    while neighbours := landscape.neighbours(setting):
        utilities = {move: landscape.utility(neighbours[move]) for move in _shuffled(neighbours, rng)}
        best = max(utilities.values())
        move = next(move for move, utility in utilities.items() if utility >= best - ROUNDING * abs(best))
        if not landscape.improves(neighbours[move], setting):
            return
        while move in neighbours and landscape.improves(neighbours[move], setting):
            setting = neighbours[move]
            yield setting
            neighbours = landscape.neighbours(setting)


def first_improvement(landscape: Landscape, setting: Setting, rng: np.random.Generator) -> Iterator[Setting]:
    """First-improvement hill climbing (the paper's experiment 2).

    Try the moves in an order drawn from `rng`, and take the first that pays. Yields each accepted setting,
    and ends where no neighbour is better.
    """
    while True:
        for neighbour in _shuffled(landscape.neighbours(setting).values(), rng):
            if landscape.improves(neighbour, setting):
                setting = neighbour
                yield setting
                break
        else:
            return


@dataclass(frozen=True)
class SearchResult:
    """Where a search ended, and how it got there."""

    setting: Setting
    clustering: Clustering
    actions: np.ndarray  # per cluster, a position among the actions
    utility: float
    path: pd.DataFrame  # a row per step, the start included: setting, utility, evaluations so far
    n_evaluations: int


def search(
    cluster: Callable[..., Clustering],
    valuation: Valuation,
    knobs: Mapping[str, Knob],
    *,
    rule: Rule = best_action,
    strategy: Strategy = best_with_momentum,
    starts: Iterable[Mapping[str, Any]] = (),
    random_state: int | np.random.Generator | None = None,
) -> SearchResult:
    """Climb to a setting of `knobs` whose clustering earns no less than any neighbouring setting's.

    The utility of a setting h is U(h) = Σ_C V(C, a_C), over the clusters C of `cluster(**h)`, where V is
    the valuation and a_C the action that the rule gives C. It is the utility of the clustered rows.

    Parameters
    ----------
    cluster : turns a setting into a `Clustering`, and must always answer the same setting alike.
    valuation : turns labels into the clusters × actions array V, as `SummedPayoff` does.
    knobs : {name of a hyper-parameter: its start and its neighbourhood}, such as `Weights`.
    rule : `best_action`, or `one_to_one` if each action can be used only once.
    strategy : `best_with_momentum`, `first_improvement`, or a function of the same shape.
    starts : other settings, such as those that won for related utilities. The climb begins at the best of
        these and the knobs' own start.
    random_state : orders the moves.

    References
    ----------
    Raj and Ravindran, "Utility Driven Clustering" (2011), sections Framework and Experiments.

    Examples
    --------
    >>> from afa_lib.utility.clusterers import WeightedKMeans
    >>> from afa_lib.utility.decisions import SummedPayoff
    >>> from afa_lib.utility.knobs import Features
    >>> X = [[0, 0], [1, 1], [9, 0], [8, 1]]
    >>> payoff = SummedPayoff([[1, 0], [0, 1], [1, 0], [0, 1]])  # the best action follows the second column
    >>> found = search(WeightedKMeans(X, 2, 0), payoff, {"feature_weights": Features(2)}, random_state=0)
    >>> found.setting, found.utility
    ({'feature_weights': (0, 1)}, 4.0)
    """

    def evaluate(setting: Setting) -> float:
        return decide(valuation(cluster(**setting).labels), rule).utility

    default = {name: knob.start for name, knob in knobs.items()}
    # Evaluated outside the landscape, so that a start that cannot work says why.
    landscape = Landscape(knobs, evaluate, {tuple(default.values()): evaluate(default)})
    start = max([default, *(_completed(given, default) for given in starts)], key=landscape.utility)

    steps = [(start, landscape.utility(start), len(landscape.seen))]
    for setting in strategy(landscape, start, np.random.default_rng(random_state)):
        steps.append((setting, landscape.utility(setting), len(landscape.seen)))

    final = steps[-1][0]
    clustering = cluster(**final)
    actions, utility = decide(valuation(clustering.labels), rule)
    path = pd.DataFrame(steps, columns=["setting", "utility", "evaluations"]).rename_axis("step")
    return SearchResult(final, clustering, actions, utility, path, len(landscape.seen))


def best_of_restarts(
    cluster: Callable[..., Clustering], valuation: Valuation, n_restarts: int, rule: Rule = best_action
) -> Clustering:
    """The control for a search: the run that earns most among plain restarts, with nothing tuned.

    Parameters
    ----------
    cluster : takes `restart=0, 1, ...`, as `WeightedKMeans` does. Restart 0 is where a search begins.
    valuation, rule : as for `search`.
    n_restarts : for a fair comparison, the search's `n_evaluations`.
    """
    runs = (cluster(restart=number) for number in range(n_restarts))
    return max(runs, key=lambda run: decide(valuation(run.labels), rule).utility)


def _completed(given: Mapping[str, Any], default: Setting) -> Setting:
    if unknown := [name for name in given if name not in default]:
        raise ValueError(
            f"A start sets {unknown[0]!r}, which is not searched; the knobs are {list(default)}."
        )
    hashable = {name: value if isinstance(value, Hashable) else tuple(value) for name, value in given.items()}
    return {**default, **hashable}


def _shuffled(items: Iterable[Any], rng: np.random.Generator) -> list[Any]:
    shuffled = list(items)
    rng.shuffle(shuffled)
    return shuffled
