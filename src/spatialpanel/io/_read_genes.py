from spatialpanel.io._cells import FilePath
from spatialpanel.io._names import best_names
from spatialpanel.io._read import read_gene_table


def read_genes(path: FilePath, *, sheet: str | None = None) -> list[str]:
    """Read a list of genes.

    Parameters
    ----------
    path
        One name a line; a CSV, TSV or xlsx table with a column such as `gene`, `symbol` or `Ensembl ID`; a Xenium
        `gene_panel.json`, panel table or list of designable genes; a MERSCOPE codebook; or a GMT file, whose sets
        are joined. Controls and blank barcodes are left out.
    sheet
        The sheet of a workbook that has several.

    Returns
    -------
    The distinct genes in the file's order, each by its symbol, or by its ID where it has none. Symbols change between
    genome releases: to match on IDs first, give the path itself to :func:`~spatialpanel.tl.design_panel`.

    Examples
    --------
    >>> sp.tl.evaluate_panel(adata, sp.io.read_genes("gene_panel.json"))
    """
    return list(dict.fromkeys(best_names(read_gene_table(path, sheet))))
