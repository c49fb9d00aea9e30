"""Over-representation of gene sets."""

import numpy as np
import pandas as pd
import scipy.sparse as sps
from scipy.stats import false_discovery_control, hypergeom


def over_representation(members: sps.csr_matrix, chosen: np.ndarray) -> pd.DataFrame:
    """Test each row of sets x background genes against a mask of chosen genes, by Fisher's one-sided exact test."""
    sizes, overlaps = members.getnnz(axis=1), members[:, chosen].getnnz(axis=1)
    # The tail is slow to evaluate, and thousands of sets share a few hundred cases.
    cases, case_of = np.unique(np.column_stack([overlaps, sizes]), axis=0, return_inverse=True)
    pvalues = hypergeom.sf(cases[:, 0] - 1, len(chosen), cases[:, 1], chosen.sum()).clip(0, 1)[case_of.ravel()]
    expected = sizes * chosen.mean()
    return pd.DataFrame(
        {
            "set_size": sizes,
            "overlap": overlaps,
            "expected": expected,
            "fold_enrichment": overlaps / expected,
            "pval": pvalues,
            "pval_adj": false_discovery_control(pvalues),
        }
    )
