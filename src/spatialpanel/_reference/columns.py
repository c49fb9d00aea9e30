"""Read some genes for every cell, in one pass over a matrix wherever it is stored."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sps

from spatialpanel._messages import progress
from spatialpanel._reference.blocks import Block, by_columns, map_blocks, plan_blocks
from spatialpanel._reference.reference import log_normalise
from spatialpanel._reference.scale import Scale, detect_scale
from spatialpanel._reference.scan import PER, cell_totals, refuse_non_finite
from spatialpanel._reference.source import Source


@dataclass(frozen=True, eq=False)
class Columns:
    values: sps.csr_matrix  # cells x the genes asked for, float32, as stored
    totals: np.ndarray  # of each cell over all genes, on the linear scale
    scale: Scale

    def log_values(self) -> sps.csr_matrix:
        """Return log1p of counts at the median depth. Per 10,000, a shallow cell would show only presence."""
        filled = self.totals[self.totals > 0]
        return log_normalise(self.values, self.totals * PER / (np.median(filled) if len(filled) else 1), self.scale)

    def linear(self) -> sps.csr_matrix:
        """Return the values with any logarithm undone."""
        if self.scale.kind != "log":
            return self.values
        data = self.scale.linear(self.values.data).astype(np.float32)
        return sps.csr_matrix((data, self.values.indices, self.values.indptr), shape=self.values.shape)

    def as_assayed(self) -> "Columns":
        """Forget the other genes, as an assay of these alone would never have seen them."""
        if self.scale.kind == "scaled":
            return self
        values = self.linear()
        totals = (values @ np.ones(values.shape[1], dtype=np.float32)).astype(np.float64)
        return Columns(values, totals, Scale("linear") if self.scale.kind == "log" else self.scale)


def read_columns(source: Source, genes: np.ndarray) -> Columns:
    """Read the genes at these positions of `var_names`, in that order."""
    matrix = source.matrix
    wanted = np.asarray(genes if source.columns is None else source.columns[genes])

    def within(block: Block) -> np.ndarray:
        return np.flatnonzero((wanted >= block.columns.start) & (wanted < block.columns.stop))

    def task_for(block: Block) -> partial:
        return partial(_pick, columns=wanted[within(block)] - block.columns.start, scale=source.scale)

    blocks, pieces, totals, negative = plan_blocks(matrix), [], np.zeros(matrix.shape[0]), False
    with progress("Reading genes", len(blocks), slow_only=True) as bar:
        for block, (piece, sums, below_zero) in zip(blocks, map_blocks(matrix, blocks, task_for), strict=True):
            refuse_non_finite(sums, source.name, block.rows.start)
            totals[block.rows] += sums
            pieces.append(piece)
            negative |= below_zero
            bar.update()
    if negative and source.scale.kind != "scaled":  # the first block misled
        source = replace(source, scale=Scale("scaled"), wider=None)
    if source.scale.kind == "counts":
        _refuse_logged_part(pieces, source.name)
    if by_columns(matrix):
        values = sps.hstack(pieces, format="csr")[:, np.argsort(np.concatenate([within(block) for block in blocks]))]
    else:
        values = sps.vstack(pieces, format="csr")
    return Columns(values, cell_totals(source) if source.wider else totals, source.scale)


def _pick(values: sps.csr_matrix, *, columns: np.ndarray, scale: Scale) -> tuple[sps.csr_matrix, np.ndarray, bool]:
    picked = values[:, columns].astype(np.float32, copy=False)
    if not values.has_canonical_format:
        picked.sum_duplicates()
    picked.eliminate_zeros()
    return picked, scale.row_sums(values), bool(values.data.min(initial=0) < 0)


def _refuse_logged_part(pieces: list[sps.csr_matrix], name: str) -> None:
    for piece in pieces:
        fractional = piece.data[piece.data != np.rint(piece.data)]
        if len(fractional) and detect_scale(sps.csr_matrix(fractional[None])).kind == "log":
            raise ValueError(f"{name} starts with counts and goes on with log values. Join the data again from counts.")
