import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from mudata import MuData
from scipy.cluster.hierarchy import leaves_list, linkage

from spatialpanel._metrics import correlation
from spatialpanel._panel import Genes, open_data, split_found
from spatialpanel.pl._figure import axes_for, finish, name_square

_NAMED_UP_TO = 400  # genes


def redundancy(
    adata: AnnData | MuData,
    genes: Genes = None,
    *,
    key: str = "panel",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the correlations between the panel's genes, with like genes together. Past 400 they are not named.

    Parameters
    ----------
    adata
        The reference.
    genes
        Genes to draw in place of the stored panel and its base genes.
    key
        The design's `key_added`.
    ax, show
        As in scanpy.

    Examples
    --------
    >>> sp.pl.redundancy(adata)
    """
    opened = open_data(adata, key)
    panel, reference = split_found(opened.panel(genes))[0], opened.reference()
    values = reference.log_values[:, panel["position"]].toarray()
    matrix, n = correlation.correlations(values, values, reference.represents), len(panel)
    order = leaves_list(linkage(1 - matrix[np.triu_indices(n, 1)], "average")) if n > 1 else np.zeros(1, dtype=int)

    fontsize = 7 if n <= 100 else 5
    side = max(1.2 + 0.016 * fontsize * n, 4) if n <= _NAMED_UP_TO else 8
    ax = axes_for(ax, (side + 1, side + 0.3))
    image = ax.imshow(matrix[np.ix_(order, order)], cmap="RdBu_r", vmin=-1, vmax=1)
    name_square(ax, list(panel["gene"].iloc[order]) if n <= _NAMED_UP_TO else [], fontsize)
    ax.set_title(
        f"Mean absolute correlation {correlation.redundancy(values, reference.represents)[0]:.2f}", fontsize=10
    )
    ax.figure.colorbar(image, ax=ax, shrink=min(1, 2.5 / side), label="Pearson's r")
    return finish(ax, show)
