"""Turn the arguments of `design_panel` into a Reading and a Request."""

import os
from dataclasses import fields
from typing import Any

from anndata import AnnData
from mudata import MuData

from spatialpanel._constraints.arguments import complex_map, gene_list, marker_map, priority_map
from spatialpanel._messages import not_found
from spatialpanel._reference.container import column, modality
from spatialpanel._reference.genes import read_genes
from spatialpanel._reference.labels import resolve_groupby
from spatialpanel._reference.read import Reading
from spatialpanel._request import Request

_GENE_LISTS = ("include", "exclude", "candidates", "base_panel")
_FILE_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".xlsx", ".gmt", ".gz")


def parse_design(data: AnnData | MuData, **arguments: Any) -> tuple[Reading, Request]:
    """Check and normalise `design_panel`'s keywords, other than `key_added` and `copy`."""
    reading_names = [field.name for field in fields(Reading)]
    known = [*reading_names, *(field.name for field in fields(Request))]
    if unknown := [name for name in arguments if name not in known]:
        raise TypeError(str(not_found(unknown[0], unknown[0], "the arguments of a design", known)))
    how = {name: arguments.pop(name) for name in reading_names if name in arguments}
    adata = modality(data, how.get("mod", "rna"))
    reading = Reading(
        **{**how, "groupby": tuple(resolve_groupby(data, how.get("groupby", "auto"), how.get("mod", "rna")))}
    )

    wishes = {name: arguments.pop(name, None) for name in (*_GENE_LISTS, "priorities", "complexes", "markers")}
    for name, value in wishes.items():
        if name == "priorities" and isinstance(value, str) and value in list(adata.var.columns):
            wishes[name] = column(adata.var, value).set_axis(adata.var_names)
        elif isinstance(value, os.PathLike) or (isinstance(value, str) and value.lower().endswith(_FILE_ENDINGS)):
            wishes[name] = _read_file(name, value, adata, reading)
        elif name == "priorities" and isinstance(value, str):
            raise not_found("priorities", value, "`var` (genes go in a list)", adata.var.columns)
    lists: dict[str, Any] = {name: gene_list(wishes[name], name) for name in _GENE_LISTS if wishes[name] is not None}
    return reading, Request(
        priorities=priority_map(wishes["priorities"]),
        complexes=complex_map(wishes["complexes"]),
        markers=marker_map(wishes["markers"]),
        **lists,
        **arguments,
    )


def _read_file(argument: str, path: str | os.PathLike[str], adata: AnnData, reading: Reading) -> Any:
    from spatialpanel import io
    from spatialpanel.io._read import read_gene_table

    if argument not in _GENE_LISTS:
        return {"priorities": io.read_priorities, "complexes": io.read_complexes, "markers": io.read_markers}[argument](
            path
        )
    # Symbols change between genome releases, so an ID that the data knows comes first.
    genes, table = read_genes(adata, reading.gene_symbols, reading.gene_ids), read_gene_table(path)
    rows = zip(table["symbol"], table["gene_id"], strict=True)
    return [gene_id if not symbol or (gene_id and genes.find(gene_id)) else symbol for symbol, gene_id in rows]
