"""SPARK-X (Zhu et al. 2021): does a gene follow any of 11 smooth functions of the coordinates?"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from spatialpanel._stats.moran import column_products
from spatialpanel._stats.neighbours import Tissue

_QUANTILES = (0.2, 0.4, 0.6, 0.8, 1.0)
_SETS = 1 + 2 * len(_QUANTILES)
_FLAT = 1e-12  # variance below which a function of the coordinates is rounding noise
_SMALLEST_P = 1e-300


class SparkX:
    """The test for one arrangement of cells. Each library is fitted alone, and their statistics add up."""

    def __init__(self, coordinates: np.ndarray, tissue: Tissue) -> None:
        self.tissue = tissue
        n_cells, n_axes = coordinates.shape
        self.bases = np.zeros((_SETS, n_axes, n_cells), dtype=np.float32)  # orthonormal within a library and set
        self.ranks = np.zeros((len(tissue.libraries), _SETS))
        for library, rows in enumerate(tissue.libraries):
            for number, functions in enumerate(_coordinate_sets(coordinates[tissue.order[rows]].T.copy())):
                basis = _orthonormal(functions)
                self.bases[number, : len(basis), rows], self.ranks[library, number] = basis, len(basis)

    def pvalues(self, values: np.ndarray) -> np.ndarray:
        """Test each column of values in the tissue's order, which are centred in place. A constant gene gets 1."""
        centred, (n_cells, n_genes) = self.tissue.centre(values), values.shape
        statistics, freedom = np.zeros((_SETS, n_genes)), np.zeros((_SETS, n_genes))
        for rows, ranks in zip(self.tissue.libraries, self.ranks, strict=True):
            own = centred[rows]
            fitted = self.bases.reshape(-1, n_cells)[:, rows] @ own
            explained = np.square(fitted, dtype=np.float64).reshape(_SETS, -1, n_genes).sum(axis=1)
            squares = column_products(own, own)
            # (n - 1) R^2 has exactly the chi-square's mean. With n R^2, many small libraries add up to a false signal.
            statistics += (len(own) - 1) * explained / np.where(squares > 0, squares, np.inf)
            freedom += np.outer(ranks, squares > 0)
        statistics *= n_cells / (n_cells - 1)  # which is the published n R^2 for one library
        return cauchy_combination(chdtrc(np.maximum(freedom, 1), statistics), freedom > 0)


def cauchy_combination(pvalues: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Combine the used p-values of each column; 1 where there is none."""
    # tan((1/2 - p) pi) and its inverse, in forms that keep their precision for tiny p.
    scores = np.where(used, 1 / np.tan(np.pi * np.maximum(pvalues, _SMALLEST_P)), 0)
    return np.where(used.any(axis=0), np.arctan2(used.sum(axis=0), scores.sum(axis=0)) / np.pi, 1)


def _coordinate_sets(axes: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each set as axes x cells."""
    axes = axes - axes[:, :1]  # makes a constant axis exactly zero
    axes -= axes.mean(axis=1, keepdims=True)
    lengths = np.quantile(np.abs(axes), _QUANTILES, axis=1, keepdims=True)
    lengths[lengths == 0] = np.inf
    yield axes / lengths[-1]
    for length in lengths:
        scaled = axes / length
        yield np.exp(-(scaled**2) / 2)
        yield np.cos(2 * np.pi * scaled)


def _orthonormal(functions: np.ndarray) -> np.ndarray:
    centred = functions - functions.mean(axis=1, keepdims=True)
    squares, directions = np.linalg.eigh(centred @ centred.T)
    kept = squares > _FLAT * centred.shape[1]
    return (directions[:, kept] / np.sqrt(squares[kept])).T @ centred
