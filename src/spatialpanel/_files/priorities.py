import re

import numpy as np
import pandas as pd

from spatialpanel._files.cells import FilePath, ending
from spatialpanel._files.genes import read_genes
from spatialpanel._files.names import best_names, genes_of, is_numeric, matching
from spatialpanel._files.table import GENE_ID, PRIORITY, SYMBOL, UNNAMED, Table, read_table, refuse

_WORDS = {"": "0", "na": "0", "n/a": "0", "nan": "0", "false": "0", "true": "1"}
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_priorities(path: FilePath, *, sheet: str | None = None) -> pd.Series:
    """Read genes and how much each is wanted.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx table with a column of genes and one called `priority`, `weight` or `score`, such as
        scGIST's `gene_name,priority`; or two such columns without a header. Higher is more wanted, and a blank is 0.
        In a plain list of genes, each has priority 1.
    sheet
        The sheet of a workbook that has several.

    Returns
    -------
    The priorities, indexed by gene.

    Examples
    --------
    >>> sp.tl.design_panel(adata, priorities=sp.io.read_priorities("wishes.xlsx"))
    """
    table = None if ending(path) in (".gmt", ".json") else read_table(path, sheet, SYMBOL + GENE_ID + PRIORITY)
    if table is None or (cells := _priority_column(table)) is None:
        return pd.Series(1.0, pd.Index(read_genes(path, sheet=sheet), name="gene"), name="priority")
    names = best_names(genes_of(table))
    refuse(path, cells[(names == "") & (cells != "")], "a priority without a gene. Name the gene, or delete the line.")
    wishes = pd.DataFrame({"gene": names, "priority": _numbers(table, cells)})[names != ""].drop_duplicates()
    torn = wishes["gene"][wishes["gene"].duplicated(keep=False)]
    refuse(path, torn, "one gene has different priorities. Keep one line for each gene.")
    return pd.Series(wishes["priority"].to_numpy(), pd.Index(list(wishes["gene"]), name="gene"), name="priority")


def _priority_column(table: Table) -> pd.Series | None:
    """Return the priorities as text, or None if the file only lists genes."""
    if (named := table.column(PRIORITY)) is not None:
        return named
    rows, unnamed = table.rows, table.columns(UNNAMED)
    if not table.header or unnamed:
        numeric = [number for number in unnamed or rows if is_numeric(rows[number])]
        if numeric == [rows.columns[-1]] and numeric != [0]:
            return rows[numeric[0]]
        if len(unnamed or rows.columns) == 1 or (len(rows) == 1 and not numeric):
            return None
    elif set(rows.columns) <= {*table.columns(SYMBOL + GENE_ID), *[0] * (not table.header[0])}:  # R's row names
        return None
    raise table.lacks("Give them the headers 'gene' and 'priority' (higher is more wanted), or keep only the genes.")


def _numbers(table: Table, cells: pd.Series) -> pd.Series:
    text = cells.map(lambda cell: _WORDS.get(cell.lower(), cell))
    marks = {mark: text[text.str.contains(mark, regex=False)] for mark in ".,"}
    if len(marks["."]) and len(marks[","]):
        mixed = pd.concat([found[:1] for found in marks.values()])
        refuse(table.path, mixed, "both points and commas occur. Use one decimal mark, and none between thousands.")
    # 1,500 is one and a half only if another value shows that the comma is the decimal mark.
    doubtful = marks["." if table.separator == ";" and len(marks["."]) else ","]
    if matching(doubtful, _MAYBE_THOUSANDS).all():
        refuse(table.path, doubtful, "the mark may be for decimals or for thousands. Write 1.5 or 1500, not 1,500.")
    values = pd.to_numeric(text.str.replace(",", ".").str.removesuffix("%").str.strip(), errors="coerce").astype(float)
    refuse(table.path, cells[~np.isfinite(values)], "a priority must be a number, such as 1 or 0.5.")
    refuse(table.path, cells[values < 0], "a priority cannot be negative. To keep a gene out, use `exclude`.")
    return values.mask(text.str.endswith("%"), values / 100)
