"""Neighbours in space, never across libraries."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sps
from scipy.spatial import KDTree

_DENSE_VALUES = 2_000_000  # made dense at a time


@dataclass(frozen=True, eq=False)
class Tissue:
    """Cells in an order of their own: by library, and near cells together, which keeps memory access local."""

    order: np.ndarray  # the cell in each row
    places: np.ndarray  # the row of each cell
    libraries: list[slice]  # of rows
    weights: sps.csr_matrix  # rows x rows: averages over a cell's neighbours

    def gene_runs(self, n_genes: int) -> list[range]:
        """Cut the genes into runs that are small enough to be dense."""
        step = max(8, _DENSE_VALUES // len(self.order))
        return [range(start, min(start + step, n_genes)) for start in range(0, n_genes, step)]

    def centre(self, values: np.ndarray) -> np.ndarray:
        """Take each library's mean out of rows x genes, in place."""
        for rows in self.libraries:
            own = values[rows]
            own -= own[0].copy()  # makes a constant gene exactly zero
            own -= np.ones(len(own), dtype=own.dtype) @ own / len(own)
        return values

    def smooth(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of each cell's values and those of its neighbours, both in the cells' own order."""
        own, counts = values[self.order], np.diff(self.weights.indptr)[:, None].astype(values.dtype)
        return ((own + counts * (self.weights @ own)) / (counts + 1))[self.places]


def arrange(coordinates: np.ndarray, libraries: np.ndarray | None, n_neighbors: int) -> Tissue:
    """Link each cell to its nearest cells within its library."""
    n_cells = len(coordinates)
    orders, links, counts = [], [], []
    for cells in library_members(libraries, n_cells):
        k = min(n_neighbors, len(cells) - 1)
        found, _, order = nearest(coordinates[cells], k)
        orders.append(cells[order])
        links.append(cells.astype(np.int32)[found[order].ravel()])
        counts.append(np.full(len(cells), k))
    order, count, places = np.concatenate(orders), np.concatenate(counts), np.empty(n_cells, dtype=np.intp)
    places[order] = np.arange(n_cells)
    shares = np.repeat((1 / np.maximum(count, 1)).astype(np.float32), count)
    weights = sps.csr_matrix((shares, places[np.concatenate(links)], np.append(0, count.cumsum())), (n_cells, n_cells))
    edges = np.cumsum([0, *map(len, orders)])
    return Tissue(order, places, [slice(start, stop) for start, stop in pairwise(edges)], weights)


def library_members(libraries: np.ndarray | None, n_cells: int) -> list[np.ndarray]:
    """Return the cells of each library, in the order of their sorted values."""
    if libraries is None:
        return [np.arange(n_cells)]
    order = np.argsort(libraries, kind="stable")
    return np.split(order, np.unique(libraries[order], return_index=True)[1][1:])


def nearest(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each point's `k` nearest others, their distances, and an order that keeps near points together."""
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    distances, found = np.empty((len(points), k), dtype=np.float32), np.empty((len(points), k), dtype=np.int32)
    for run in np.array_split(tree.indices, len(points) * (k + 1) // (_DENSE_VALUES // 8) + 1):
        apart, others = tree.query(points[run], np.arange(1, k + 2))
        # Where points coincide, a point need not come first among its own neighbours, or be among them at all.
        own = others == run[:, None]
        own[:, -1] |= ~own.any(axis=1)
        found[run], distances[run] = others[~own].reshape(len(run), k), apart[~own].reshape(len(run), k)
    return found, distances, tree.indices
