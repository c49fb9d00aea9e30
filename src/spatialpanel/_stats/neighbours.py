"""Neighbours in space, never across libraries."""

import numpy as np
import scipy.sparse as sps
from scipy.spatial import KDTree


def library_members(libraries: np.ndarray | None, n_cells: int) -> list[np.ndarray]:
    """Return the cells of each library, in the order of their sorted values."""
    if libraries is None:
        return [np.arange(n_cells)]
    order = np.argsort(libraries, kind="stable")
    return np.split(order, np.unique(libraries[order], return_index=True)[1][1:])


def nearest(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each point's `k` nearest others, their distances, and an order that keeps near points together."""
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    order = tree.indices
    distances, found = np.empty((len(points), k + 1)), np.empty((len(points), k + 1), dtype=np.intp)
    distances[order], found[order] = tree.query(points[order], np.arange(1, k + 2))
    # Where points coincide, a point need not come first among its own neighbours, or be among them at all.
    own = found == np.arange(len(points))[:, None]
    own[:, -1] |= ~own.any(axis=1)
    return found[~own].reshape(len(points), k), distances[~own].reshape(len(points), k), order


def neighbour_means(points: np.ndarray, n_neighbors: int) -> tuple[sps.csr_matrix, np.ndarray]:
    """Return the matrix that averages over each point's neighbours, and `nearest`'s order."""
    n, k = len(points), min(n_neighbors, len(points) - 1)
    found, _, order = nearest(points, k)
    weights = np.full(n * k, 1 / max(k, 1), dtype=np.float32)
    return sps.csr_matrix((weights, found.ravel(), np.arange(n + 1) * k), shape=(n, n)), order


def smooth(values: np.ndarray, coordinates: np.ndarray, libraries: np.ndarray | None, n_neighbors: int) -> np.ndarray:
    """Return the mean of each cell's values and those of its neighbours."""
    smoothed = np.empty_like(values)
    for cells in library_members(libraries, len(values)):
        k, own = min(n_neighbors, len(cells) - 1), values[cells]
        smoothed[cells] = (own + k * (neighbour_means(coordinates[cells], k)[0] @ own)) / (k + 1)
    return smoothed
