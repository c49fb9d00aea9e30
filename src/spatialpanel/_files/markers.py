import pandas as pd

from spatialpanel._files.cells import FilePath, ending
from spatialpanel._files.genes import read_gmt
from spatialpanel._files.names import groups_of, is_numeric, split_names
from spatialpanel._files.table import GENE_ID, NOTES, SYMBOL, TYPE, Table, looks_like_symbol, read_table
from spatialpanel._messages import warn

_FOLD_CHANGE = ("(avg)?log2?(fc|foldchanges?)",)
_LAYOUTS = "Put the headers 'cell_type' and 'gene' above a column of types and a column of their genes."


def read_markers(path: FilePath, *, sheet: str | None = None) -> dict[str, list[str]]:
    """Read marker genes by cell type.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx table with a column of types (`cell_type`, `cluster` and the like) and one of genes, where
        a cell may list several; a table with a column for each type; or a GMT file. In Seurat's and scanpy's marker
        tables, genes with a negative fold change are left out, with a warning.
    sheet
        The sheet of a workbook that has several.

    Returns
    -------
    The genes of each type, in the file's order.

    Examples
    --------
    >>> sp.tl.design_panel(adata, markers=sp.io.read_markers("markers.csv"), min_markers=2)
    """
    if ending(path) == ".gmt":
        return read_gmt(path)
    table = read_table(path, sheet, SYMBOL + GENE_ID + TYPE)
    if not table.header:
        return _by_column(table)
    if (changes := table.column(_FOLD_CHANGE)) is not None and (lower := changes.str.startswith("-")).any():
        warn(f"{path}: {lower.sum():,} rows with a negative fold change mark no type, and are left out.")
        table = Table(path, table.header, table.rows[~lower])
    types, genes = table.column(TYPE), table.column(SYMBOL + GENE_ID)
    if types is None or genes is None:
        raise table.lacks(_LAYOUTS)
    return groups_of(table, types.str.replace(r"^(\d+)\.0$", r"\1", regex=True), genes, "type")


def _by_column(table: Table) -> dict[str, list[str]]:
    """Read a column for each type, unless the types may as well run down the first column."""
    rows = table.rows.drop(columns=Table(table.path, list(table.rows.iloc[0]), table.rows).columns(NOTES))
    if rows.empty:
        raise table.lacks(_LAYOUTS)
    if rows.iloc[0, 0] == "" and is_numeric(rows.iloc[:, 0]):  # row numbers from R or pandas
        rows = rows.iloc[:, 1:]
    types, genes = list(rows.iloc[0]), rows.iloc[1:]
    first = rows.iloc[:, 0]
    first = first[~first.isin(["", "NA"])]
    runs_down = first.iloc[1:].isin(types[:1]).any() or sum(map(looks_like_symbol, types[1:])) >= len(types[1:]) / 2
    if runs_down or "" in types or len(set(types)) < len(types) or (genes == "").all().any():
        raise table.lacks(_LAYOUTS)
    return {
        kind: list(dict.fromkeys(split_names(table.path, _unpadded(genes[number]))))
        for kind, number in zip(types, genes, strict=True)
    }


def _unpadded(cells: pd.Series) -> pd.Series:
    """Drop the NA with which R fills a short column."""
    return cells[~cells.isin(["", "NA"])[::-1].cummin()[::-1]]
