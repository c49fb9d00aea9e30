"""CS-CORE (Su et al. 2023): gene correlations free of sequencing depth and counting noise."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

_MAX_PASSES = 10
_SETTLED = 0.05  # change in log dispersion


def cscore_correlation(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Estimate the correlation of the genes' underlying expression. It need not be positive semi-definite."""
    counts = counts.astype(np.float32, copy=False)
    # The estimate does not depend on the unit of depth, and fourth powers of raw totals would overflow.
    depth = (totals / totals.mean()).astype(np.float32)
    mean = depth @ counts / (depth @ depth)
    expected = np.outer(depth, mean)
    variance = depth**2 @ ((counts - expected) ** 2 - expected) / (depth**4).sum()
    theta = _theta(mean, variance)
    for _ in range(_MAX_PASSES):
        typical = float(np.nanmedian(theta)) if np.isfinite(theta).any() else np.inf
        weights = _inverse_variance(expected, typical)
        mean = depth @ (counts * weights) / (depth**2 @ weights)
        expected = np.outer(depth, mean)
        weights = _inverse_variance(expected, typical)
        residuals, squared = counts - expected, weights**2
        variance = depth**2 @ ((residuals**2 - expected) * squared) / (depth**4 @ squared)
        theta, previous = _theta(mean, variance), theta
        if not (np.abs(np.log(theta / previous)) > _SETTLED).any():
            break

    residuals *= weights * depth[:, None]
    weights *= depth[:, None] ** 2
    covariance = (residuals.T @ residuals) / (weights.T @ weights)
    spread = np.sqrt(np.where(variance > 0, variance, np.inf))
    correlation = np.clip(covariance / spread / spread[:, None], -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


def correlation_factors(correlation: np.ndarray, rank: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return `loadings` and `unique`, with `loadings @ loadings.T + diag(unique**2)` a valid correlation nearby."""
    if rank is None or 4 * rank >= len(correlation):
        values, vectors = np.linalg.eigh(correlation)
        values, vectors = values[-(rank or 0) :], vectors[:, -(rank or 0) :]
    else:
        vectors = randomized_svd(correlation, rank, n_iter=2, random_state=0)[0]
        values = np.einsum("gr,gr->r", vectors, correlation @ vectors)  # singular values have lost their sign
    loadings = vectors[:, values > 0] * np.sqrt(values[values > 0])
    shared = (loadings**2).sum(axis=1)
    return loadings / np.sqrt(np.maximum(shared, 1))[:, None], np.sqrt(np.maximum(1 - shared, 0))


def _theta(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Inverse overdispersion; NaN for a gene that has none."""
    return mean**2 / np.where((variance > 0) & (mean > 0), variance, np.nan)


def _inverse_variance(expected: np.ndarray, theta: float) -> np.ndarray:
    variance = expected * (1 + expected / theta)
    variance[variance <= 0] = 1
    return np.reciprocal(variance, out=variance)
