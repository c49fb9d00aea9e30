"""Moran's I on a graph of nearest neighbours."""

import numpy as np
import scipy.sparse as sps

from spatialpanel._stats.neighbours import library_members, neighbour_means

_DENSE_VALUES = 1_000_000  # made dense at a time


def morans_i(
    values: sps.csr_matrix, coordinates: np.ndarray, libraries: np.ndarray | None = None, n_neighbors: int = 6
) -> np.ndarray:
    """Return each gene's Moran's I with equal weights on a cell's nearest neighbours; 0 for a constant gene.

    Neighbours and means are taken within each library, so a difference between libraries is not a pattern.
    """
    n_cells, n_genes = values.shape
    lagged, squares, size = np.zeros(n_genes), np.zeros(n_genes), np.zeros(n_genes)
    step = max(64, _DENSE_VALUES // max(n_genes, 1))
    for cells in library_members(libraries, n_cells):
        if len(cells) < 2:
            continue
        weights, order = neighbour_means(coordinates[cells], n_neighbors)
        starts = range(0, len(cells), step)
        mean = np.sum([np.ones(len(run)) @ values[run] for run in np.split(cells, starts[1:])], axis=0) / len(cells)
        size += len(cells) * mean**2
        # A patch of tissue has few neighbours outside itself, so little more than the patch is made dense.
        for start in starts:
            patch = order[start : start + step]
            links = weights[patch]
            needed, places = np.unique(np.concatenate([patch, links.indices]), return_inverse=True)
            centred = values[cells[needed]].toarray() - mean
            links = sps.csr_matrix((links.data, places[len(patch) :], links.indptr), shape=(len(patch), len(needed)))
            own = centred[places[: len(patch)]]
            lagged += np.einsum("ij,ij->j", own, links @ centred)
            squares += np.einsum("ij,ij->j", own, own)
    return np.divide(lagged, squares, out=np.zeros(n_genes), where=squares > 1e-20 * size)
