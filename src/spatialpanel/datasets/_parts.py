"""What the loaders share: R's files, a table of gene IDs, and the form of the result."""

import warnings
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sps
from anndata import AnnData


def require_rdata() -> None:
    """Fail before the download if its result could not be opened."""
    if find_spec("rdata") is None:
        raise ImportError(
            "This data set is stored in R's format. Run `pip install rdata`, which is the `datasets` extra."
        )


def read_rda(path: Path) -> Any:
    """Return the one object in an .rda file. The slots of an S4 object become attributes."""
    import rdata

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor for R class")
        (content,) = rdata.read_rda(path).values()
    return content


def cells_by_genes(matrix: Any) -> sps.csr_matrix:
    """Transpose R's `dgCMatrix` of genes by cells."""
    return sps.csr_matrix((matrix.x, matrix.i, matrix.p), shape=tuple(matrix.Dim[::-1]))


def read_features(path: Path) -> pd.DataFrame:
    """Return the `id` and `symbol` of each gene of Cell Ranger's GRCh38 reference."""
    return pd.read_csv(path, sep="\t", names=["id", "symbol"], usecols=[0, 1], keep_default_na=False)


def counts_object(counts: Any, cells: Iterable[str], genes: Iterable[str], labels: Mapping[str, Any]) -> AnnData:
    """Build an object of integer counts, with `labels` as categorical columns in the order of the cells."""
    matrix = sps.csr_matrix(counts)
    matrix.data = np.rint(matrix.data).astype(np.int32)
    obs = pd.DataFrame({name: pd.Categorical(_plain(values)) for name, values in labels.items()}, index=_plain(cells))
    return AnnData(matrix, obs=obs, var=pd.DataFrame(index=_plain(genes)))


def _plain(values: Iterable[Any]) -> list[str | None]:
    # rdata gives numpy and nullable strings, which not every anndata writes.
    return [None if pd.isna(value) else str(value) for value in values]
