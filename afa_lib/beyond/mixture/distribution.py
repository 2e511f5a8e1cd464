"""A fitted mixture as a value: what it makes of encoded rows."""

from typing import NamedTuple, Self

import numpy as np

from afa_lib.beyond.mixture.em import KnownCells, Parameters, Posterior, Priors, e_step, em
from afa_lib.beyond.mixture.scale import Scaling
from afa_lib.clustering.compiled import in_blocks


class Distribution(NamedTuple):
    """The mixture over encoded rows.

    Its methods take `codes`, rows × columns with NaN in the gaps. A mask of the rows' original `gaps` adds
    what the telling gaps say; without it only the known cells count.
    """

    scale: Scaling
    parameters: Parameters
    priors: Priors
    telling_gaps: np.ndarray = np.empty(0, dtype=int)  # the columns that have an event "known or a gap"

    def cells(self, codes: np.ndarray, gaps: np.ndarray | None = None) -> KnownCells:
        cells = self.scale.cells(codes, self.parameters.transforms)
        if gaps is None:
            return cells
        when_known = self.scale.starts[-1] + 2 * np.arange(len(self.telling_gaps))
        outcomes = np.hstack([cells.outcomes, when_known + gaps[:, self.telling_gaps]])
        return cells._replace(outcomes=np.ascontiguousarray(outcomes, dtype=np.int32))

    def posterior(self, codes: np.ndarray, gaps: np.ndarray | None = None) -> Posterior:
        return e_step(self.cells(codes, gaps), self.parameters, self.priors)

    def memberships(self, codes: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Rows × clusters, for any number of rows."""
        blocks = in_blocks(lambda a, b: self.posterior(codes[a:b], gaps[a:b]).memberships, len(codes))
        return np.concatenate(blocks)

    def log_likelihood(self, codes: np.ndarray) -> float:
        return float(sum(in_blocks(lambda a, b: self.posterior(codes[a:b]).log_likelihood.sum(), len(codes))))

    def refined(self, codes: np.ndarray, gaps: np.ndarray, max_iter: int, tol: float = 0.0) -> Self:
        """After further EM steps on these rows."""
        fit = em(self.cells(codes, gaps), self.parameters, self.priors, max_iter, tol)
        return self._replace(parameters=fit.model)
