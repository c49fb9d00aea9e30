import json

import numpy as np
import pandas as pd
import scipy.sparse as sps
from anndata import AnnData
from matplotlib.image import imread

from spatialpanel.datasets._fetch import fetch
from spatialpanel.datasets._parts import counts_object, read_features, read_rda, require_rdata

_SECTION = "151673"
_GRID = ["in_tissue", "array_row", "array_col"]


def visium_dlpfc() -> AnnData:
    """Load Visium section 151673 of human prefrontal cortex (Maynard et al. 2021), with its image.

    Returns
    -------
    3,639 spots and a subset of 7,319 genes, with `var["gene_ids"]`. `obs["layer"]` has the authors' cortical layers,
    and is missing for 28 spots. `obsm["spatial"]` and `uns["spatial"]` follow scanpy's layout; the image is `lowres`.

    Examples
    --------
    >>> visium = sp.datasets.visium_dlpfc()
    """
    require_rdata()
    values_file, features_file, layers_file, positions_file, image_file, scales_file = fetch(
        "dlpfc151673.rda",
        "features.tsv.gz",
        "barcode_level_layer_map.tsv",
        "tissue_positions_list.txt",
        "tissue_lowres_image.png",
        "scalefactors_json.json",
    )
    expression = read_rda(values_file)["expression"]
    gene_ids, spots = (index.tolist() for index in expression.indexes.values())
    # The file holds counts times a factor for each spot, whose smallest value therefore stands for one molecule.
    values = sps.csr_matrix(expression.to_numpy().T)
    counts = values.multiply(1 / np.minimum.reduceat(values.data, values.indptr[:-1])[:, None])

    symbols = read_features(features_file).set_index("id").loc[gene_ids, "symbol"]
    layers = pd.read_csv(layers_file, sep="\t", names=["section", "layer"], dtype=str)
    layers = layers.loc[layers["section"] == _SECTION, "layer"].reindex(spots)
    positions = pd.read_csv(positions_file, names=[*_GRID, "y", "x"]).loc[spots]

    adata = counts_object(counts, spots, symbols, {"layer": layers})
    adata.var["gene_ids"] = gene_ids
    adata.obs[_GRID] = positions[_GRID].to_numpy()
    adata.obsm["spatial"] = positions[["x", "y"]].to_numpy()
    adata.uns["spatial"] = {
        _SECTION: {"images": {"lowres": imread(image_file)}, "scalefactors": json.loads(scales_file.read_bytes())}
    }
    return adata
