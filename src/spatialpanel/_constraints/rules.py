"""The hard rules of a panel, as arrays over genes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sps
from scipy.optimize import Bounds, LinearConstraint, milp

_SOLVER_SECONDS = 120
_LOAD_MARGIN = 1 - 1e-5  # covers the solver's tolerance, and a user's sum in single precision


@dataclass(frozen=True, eq=False)
class Rules:
    """A panel is a boolean mask over the genes. Base genes are never in it."""

    n_genes: int
    exact_size: bool
    allowed: np.ndarray
    forced: np.ndarray
    complexes: sps.csr_matrix  # complexes x genes: the subunits that are neither forced nor base genes
    markers: sps.csr_matrix  # types x genes: usable markers, valued by their place in the user's list from 1
    markers_needed: np.ndarray
    markers_unseen: np.ndarray  # types that the reference has no label for
    load: np.ndarray  # groups x genes; no rows without `max_load`
    load_room: np.ndarray  # what `max_load` leaves each group after the base genes

    @cached_property
    def in_complex(self) -> np.ndarray:
        return self.complexes.getnnz(axis=0) > 0

    @cached_property
    def is_marker(self) -> sps.csr_matrix:
        return self.markers.sign()

    def restrict(self, genes: np.ndarray) -> "Rules":
        """Keep some genes, and the complexes that lie wholly among them."""
        kept = self.complexes[:, genes]
        whole = kept[kept.getnnz(axis=1) == self.complexes.getnnz(axis=1)]
        stranded = self.in_complex[genes] & (whole.getnnz(axis=0) == 0)
        return replace(
            self,
            allowed=self.allowed[genes] & ~stranded,
            forced=self.forced[genes],
            complexes=whole,
            markers=self.markers[:, genes],
            load=self.load[:, genes],
        )

    def without_load(self) -> "Rules":
        return replace(self, load=self.load[:0], load_room=self.load_room[:0])

    def missing_subunits(self, panel: np.ndarray) -> np.ndarray:
        return self.complexes @ ~panel

    def orphans(self, panel: np.ndarray) -> np.ndarray:
        """Mark the chosen genes that belong to complexes of which none is complete."""
        if not self.complexes.shape[0]:
            return np.zeros_like(panel)
        return panel & self.in_complex & (self.complexes.T @ (self.missing_subunits(panel) == 0) == 0)

    def markers_short(self, panel: np.ndarray) -> np.ndarray:
        return np.maximum(self.markers_needed - self.is_marker @ panel, 0)

    def load_left(self, panel: np.ndarray) -> np.ndarray:
        return self.load_room * _LOAD_MARGIN - self.load[:, panel].sum(axis=1, dtype=np.float64)

    def are_met_by(self, panel: np.ndarray) -> bool:
        return bool(
            (self.n_genes if self.exact_size else 1) <= panel.sum() <= self.n_genes
            and panel[self.forced].all()
            and self.allowed[panel].all()
            and not self.orphans(panel).any()
            and not self.markers_short(panel).any()
            and (self.load_left(panel) >= 0).all()
        )

    def best_panel(self, worth: np.ndarray) -> np.ndarray | None:
        """Solve for a panel that meets every rule with a high total worth. None means that there is none."""
        n, n_complexes = len(worth), self.complexes.shape[0]

        def on_genes(matrix: np.ndarray | sps.csr_matrix) -> sps.csr_matrix:
            return sps.hstack([sps.csr_matrix(matrix), sps.csr_matrix((matrix.shape[0], n_complexes))], format="csr")

        # After the genes comes a variable for each complex, which may be 1 only if all its subunits are.
        owners, subunits = self.complexes.nonzero()
        variables = sps.identity(n + n_complexes, format="csr")
        tied = np.flatnonzero(self.in_complex)
        constraints = [
            LinearConstraint(on_genes(np.ones((1, n))), self.n_genes if self.exact_size else 1, self.n_genes),
            LinearConstraint(variables[subunits] - variables[n + owners], lb=0),
            LinearConstraint(self.complexes.T.tocsr()[tied] @ variables[n:] - variables[tied], lb=0),
            LinearConstraint(on_genes(self.is_marker), lb=self.markers_needed),
            LinearConstraint(on_genes(self.load), ub=self.load_room * _LOAD_MARGIN**2),
        ]
        solution = milp(
            np.append(-worth, np.zeros(n_complexes)),
            integrality=np.ones(n + n_complexes),
            bounds=Bounds(np.append(self.forced, np.zeros(n_complexes)), np.append(self.allowed, np.ones(n_complexes))),
            constraints=[constraint for constraint in constraints if constraint.A.shape[0]],
            options={"mip_rel_gap": 0.01, "time_limit": _SOLVER_SECONDS},
        )
        if solution.status == 1:  # a panel found by the deadline would depend on the machine's speed
            raise ValueError("The constraints are too tight to solve in two minutes. Relax `max_load` or `complexes`.")
        return None if solution.x is None else solution.x[:n] > 0.5
