"""Correlations between genes."""

import numpy as np


def correlations(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return Pearson's r of each column of `first` with each of `second`; 0 for a constant one."""
    shares = (weights / weights.sum()).astype(np.float32)

    def unit(values: np.ndarray) -> np.ndarray:
        values = values - values[0]  # makes a constant column exactly 0
        values = (values - shares @ values) * np.sqrt(shares)[:, None]
        norms = np.linalg.norm(values, axis=0)
        return values / np.where(norms > 0, norms, 1)

    own = unit(first)
    return (own.T @ (own if second is first else unit(second))).clip(-1, 1)


def redundancy(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the mean absolute correlation between genes, and the mean of each gene's largest."""
    if (n := values.shape[1]) < 2:
        return 0.0, 0.0
    strengths = np.abs(correlations(values, values, weights))
    np.fill_diagonal(strengths, 0)
    return float(strengths.sum() / (n * (n - 1))), float(strengths.max(axis=1).mean())


def marker_correlation(markers: np.ndarray, values: np.ndarray, weights: np.ndarray) -> float:
    """Return the mean over markers of the best correlation with a panel gene."""
    return float(correlations(markers, values, weights).max(axis=1).mean())
