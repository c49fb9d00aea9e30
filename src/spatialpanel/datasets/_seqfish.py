from typing import Literal
from zipfile import ZipFile

import numpy as np
import pandas as pd
from anndata import AnnData

from spatialpanel._messages import not_found
from spatialpanel.datasets._fetch import fetch
from spatialpanel.datasets._parts import counts_object

_PREFIXES = {"cortex": "cortex_svz", "olfactory_bulb": "ob"}
_SPELLINGS = {
    "astrocytes": "Astrocytes",
    "Excitatory 5/6": "Excitatory layer 5/6",
    "Interneurons": "Interneuron",
    "Neuroblasts": "Neuroblast",
}


def seqfishplus(tissue: Literal["cortex", "olfactory_bulb"] = "cortex") -> AnnData:
    """Load 10,000 genes imaged in mouse brain by seqFISH+ (Eng et al. 2019).

    Parameters
    ----------
    tissue
        `"cortex"` has 913 cells of the cortex, subventricular zone and choroid plexus. `"olfactory_bulb"` has 2,050.

    Returns
    -------
    `obs` has the authors' `louvain` clusters, their `cluster_name`, `cell_type` (those names with one spelling each),
    the field of view `fov` and, for the cortex, `region`. Seven cortex cells have the type `unannotated`.
    `obsm["spatial"]` restarts in each field of view, so pass `library_key="fov"`.

    Examples
    --------
    >>> tissue = sp.datasets.seqfishplus("olfactory_bulb")
    """
    if tissue not in _PREFIXES:
        raise not_found("tissue", tissue, "the seqFISH+ data", _PREFIXES)
    prefix = _PREFIXES[tissue]
    with ZipFile(fetch("seqFISH_eng2019.zip")[0]) as archive:
        places, clusters, titles = (
            pd.read_csv(archive.open(f"{prefix}_{table}.csv"))
            for table in ("cellcentroids", "cell_type_annotations", "cluster_names")
        )
        header, *rows = archive.read(f"{prefix}_counts.csv").decode().splitlines()
    counts = np.loadtxt(rows, delimiter=",", dtype=np.int32)
    names = clusters["louvain"].map(titles.set_index("cluster_no")["celltype"].str.strip())
    labels = {
        "louvain": clusters["louvain"],
        "cluster_name": names,
        "cell_type": names.replace(_SPELLINGS),
        "fov": places["Field of View"],
    }
    if "Region" in places:
        labels["region"] = places["Region"]
    adata = counts_object(counts, [f"cell_{row + 1}" for row in range(len(counts))], header.split(","), labels)
    adata.obsm["spatial"] = places[["X", "Y"]].to_numpy()
    return adata
