import numpy as np
import pytest

from spatialpanel._stats.cscore import cscore_correlation


def counts_with(correlation, n_cells=6000, n_genes=12):
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(n_cells, n_genes))
    normal[:, 1] = correlation * normal[:, 0] + np.sqrt(1 - correlation**2) * normal[:, 1]
    expression, totals = 1e-3 * np.exp(0.5 * normal), rng.lognormal(8, 0.7, n_cells)
    return rng.poisson(totals[:, None] * expression), totals, expression


@pytest.mark.parametrize("planted", [0.8, -0.6])
def test_recovers_a_planted_correlation(planted):
    counts, totals, expression = counts_with(planted)
    assert cscore_correlation(counts, totals)[0, 1] == pytest.approx(np.corrcoef(expression.T)[0, 1], abs=0.06)


def test_finds_none_where_only_depth_varies():
    counts, totals, _ = counts_with(0)
    off_diagonal = ~np.eye(12, dtype=bool)
    assert np.corrcoef(counts.T)[off_diagonal].min() > 0.3
    assert np.abs(cscore_correlation(counts, totals)[off_diagonal]).max() < 0.09


def test_a_silent_gene_correlates_with_nothing():
    counts, totals, _ = counts_with(0.5, n_cells=300)
    counts[:, 3] = 0
    np.testing.assert_array_equal(cscore_correlation(counts, totals)[3], np.eye(12)[3])
