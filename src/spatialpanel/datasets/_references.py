"""Single-cell references."""

import numpy as np
import pandas as pd
from anndata import AnnData

from spatialpanel.datasets._fetch import fetch
from spatialpanel.datasets._parts import cells_by_genes, counts_object, read_features, read_rda, require_rdata

_CLONE_NAME = r"[A-Z]{1,2}\d{5,6}\.\d+"


def pbmc3k() -> AnnData:
    """Load 2,638 human blood cells from 10x Genomics, with the labels of Seurat's tutorial.

    Returns
    -------
    The 16,579 detected genes. `obs["cell_type"]` has nine types, and `obs["cell_type_8"]` merges the two CD4 types.
    `var["gene_ids"]` has the GRCh38 Ensembl ID of each symbol. The cells were mapped to an older genome, so it is
    empty for about a fifth of the genes, whose symbols have since changed or are ambiguous.

    Examples
    --------
    >>> adata = sp.datasets.pbmc3k()
    """
    require_rdata()
    counts_file, labels_file, features_file = fetch("pbmc3k.rda", "pbmc_meta.rda", "features.tsv.gz")
    matrix, types = read_rda(counts_file), read_rda(labels_file)["classified"].astype(str)
    genes, barcodes = matrix.Dimnames
    cells = [f"{barcode}-1" for barcode in types.index]
    counts = cells_by_genes(matrix)[pd.Index(barcodes).get_indexer(cells)]
    detected = counts.getnnz(axis=0) > 0
    merged = types.replace(["Naive CD4 T", "Memory CD4 T"], "CD4 T")
    adata = counts_object(counts[:, detected], cells, genes[detected], {"cell_type": types, "cell_type_8": merged})

    features = read_features(features_file).drop_duplicates("symbol", keep=False)
    # Ensembl gives a name such as AL627309.1 to different genes in different releases.
    features = features[~features["symbol"].str.fullmatch(_CLONE_NAME)]
    adata.var["gene_ids"] = features.set_index("symbol")["id"].reindex(adata.var_names, fill_value="")
    return adata


def cortex_reference() -> AnnData:
    """Load 550 mouse cortex and hippocampus cells (Zeisel et al. 2015), as sampled and labelled for gpsFISH.

    Returns
    -------
    19,972 genes. `obs["cell_type"]` has 11 types of 50 cells each.

    Examples
    --------
    >>> reference = sp.datasets.cortex_reference()
    """
    require_rdata()
    counts, table = map(read_rda, fetch("sc_count.rda", "sc_cluster.rda"))
    genes, cells = counts.indexes.values()
    types = table.set_index("cell_name").loc[cells, "class_label"]
    return counts_object(counts.to_numpy().T, cells, genes, {"cell_type": types})


def lung_tumour() -> AnnData:
    """Load 800 immune cells from healthy and tumour-bearing mouse lungs (Zilionis et al. 2019).

    Returns
    -------
    24,248 genes, with symbols in upper case. `obs` has `cell_type` (4), `cell_type_fine` (11), `condition` (`healthy`
    or `tumor`) and `batch`, the animal, which is nested in the condition.

    Examples
    --------
    >>> lung = sp.datasets.lung_tumour()
    """
    require_rdata()
    experiment = read_rda(*fetch("exampleData.rda"))
    matrix, about = experiment.assays.data.listData["logcounts"], experiment.colData.listData
    # The file holds log2(1 + counts / size factor).
    values = cells_by_genes(matrix)
    values.data = np.exp2(values.data) - 1
    counts = values.multiply(about["sizeFactor"].to_numpy()[:, None])
    cells = [f"{library}_{barcode}" for library, barcode in zip(about["Library"], about["Barcode"], strict=True)]
    labels = {
        "cell_type": about["Major cell type"],
        "cell_type_fine": about["Minor subset"],
        "condition": about["Tissue"],
        "batch": about["Animal"],
    }
    return counts_object(counts, cells, matrix.Dimnames[0], labels)
