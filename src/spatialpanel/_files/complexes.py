import pandas as pd

from spatialpanel._constraints.arguments import complex_map
from spatialpanel._files.cells import FilePath, ending
from spatialpanel._files.genes import read_gmt
from spatialpanel._files.names import grouped, groups_of, split_names
from spatialpanel._files.table import COMPLEX, GENE_ID, LIGAND, RECEPTOR, SUBUNIT, SYMBOL, Table, read_table, refuse

_JOINS = "_+"
_MEMBERS = SYMBOL[:-1] + GENE_ID[:-1]
_LAYOUTS = "Use the headers 'ligand' and 'receptor', or 'complex' and 'gene', or list one complex a line."


def read_complexes(path: FilePath, *, sheet: str | None = None) -> dict[str, list[str]]:
    """Read groups of genes that are wanted whole.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx table with the columns `ligand` and `receptor`, or `complex` and `gene`; one complex a
        line; or a GMT file. Subunits in one cell are joined by `_`, `+`, commas or spaces.
    sheet
        The sheet of a workbook that has several.

    Returns
    -------
    The genes of each complex, by its name.

    Examples
    --------
    >>> sp.tl.design_panel(adata, complexes=sp.io.read_complexes("ligand_receptor.csv"))
    """
    if ending(path) == ".gmt":
        return read_gmt(path)
    table = read_table(path, sheet, _MEMBERS + COMPLEX + LIGAND + RECEPTOR + SUBUNIT)
    ligands, receptors = table.column(LIGAND), table.column(RECEPTOR)
    if ligands is not None and receptors is not None:
        halves = (ligands + receptors)[(ligands == "") != (receptors == "")]
        refuse(path, halves, "a ligand or a receptor is missing. Fill it in, or delete the line.")
        sides = {"ligand": _joined(table, ligands), "receptor": _joined(table, receptors)}
        return {title: list(genes) for title, genes in complex_map(pd.DataFrame(sides)).items()}

    titles, members = table.column(COMPLEX), table.columns(SUBUNIT) or table.columns(_MEMBERS)[:1]
    if titles is not None and members:
        return groups_of(table, titles, _whole_lines(table.rows[members]), "complex", _JOINS)
    if table.header and not members and len(table.header) > 1:
        raise table.lacks(_LAYOUTS)
    lines = _whole_lines(table.rows[members] if members else table.rows)
    names = split_names(path, lines, _JOINS)
    refuse(path, names[~names.index.duplicated(keep=False)], f"a complex needs at least two genes. {_LAYOUTS}")
    groups = grouped(lines, names).values()
    return {title: list(genes) for title, genes in complex_map(groups).items()}


def _joined(table: Table, cells: pd.Series) -> pd.Series:
    subunits: dict[int, str] = {}
    for line, name in split_names(table.path, cells, _JOINS).items():
        subunits[line] = f"{subunits[line]}_{name}" if line in subunits else name
    return pd.Series(subunits, dtype=object)


def _whole_lines(rows: pd.DataFrame) -> pd.Series:
    return pd.Series([",".join(filter(None, row)) for row in rows.to_numpy()], rows.index, dtype=object)
