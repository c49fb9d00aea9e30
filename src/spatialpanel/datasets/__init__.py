"""Public data for the tutorials.

Each file is downloaded once, checked against its SHA-256, and kept in the folder that the environment variable
`SPATIALPANEL_DATA` names, by default the user's cache folder. Every `X` is a sparse matrix of counts.
"""

from spatialpanel.datasets._gene_sets import hallmark
from spatialpanel.datasets._references import cortex_reference, lung_tumour, pbmc3k
from spatialpanel.datasets._seqfish import seqfishplus
from spatialpanel.datasets._visium import visium_dlpfc

__all__ = ["cortex_reference", "hallmark", "lung_tumour", "pbmc3k", "seqfishplus", "visium_dlpfc"]
