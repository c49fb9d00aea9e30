"""Find genes by symbol or Ensembl ID."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from spatialpanel._messages import listed, near, not_found
from spatialpanel._reference.container import column

_ID_COLUMNS = ("geneids", "geneid", "ensemblid", "ensemblids", "ensembl", "ensemblgeneid", "featureid", "accession")
_SYMBOL_COLUMNS = ("featurename", "genesymbols", "genesymbol", "symbol", "genename", "genenames")
_ENSEMBL = re.compile(r"(ENS[A-Z]*G\d{11})(\.\d+)?", re.IGNORECASE)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(rf"\d{{1,2}}-{_MONTH}(-\d+)?|{_MONTH}-\d{{2}}|\d{{4}}-\d\d-\d\d( 00:00:00)?", re.IGNORECASE)


def unversioned(name: str) -> str:
    """Strip the version from an Ensembl ID, and leave any other name alone."""
    match = _ENSEMBL.fullmatch(name)
    return match[1].upper() if match else name


def is_ensembl(name: str) -> bool:
    return _ENSEMBL.fullmatch(name) is not None


def is_spreadsheet_date(name: str) -> bool:
    """Tell whether `name` is what a spreadsheet makes of a symbol such as MARCH1 or SEPT2."""
    return _DATE.fullmatch(name) is not None


@dataclass(frozen=True, eq=False)
class GeneIndex:
    """The genes of an object, under every name that a user may call them by."""

    names: np.ndarray  # what results call each gene: `var_names`, or the `gene_symbols` column
    var_names: np.ndarray
    symbols: np.ndarray  # differs from `names` where those are IDs and `var` has symbols under a usual name
    ids: np.ndarray  # without version; "" where unknown
    raw_only: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _positions(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact: dict[str, list[int]] = defaultdict(list)
        any_case: dict[str, list[int]] = defaultdict(list)
        for position, aliases in enumerate(zip(self.names, self.var_names, self.symbols, self.ids, strict=True)):
            for alias in set(aliases) - {""}:
                exact[alias].append(position)
                any_case[alias.upper()].append(position)
        return exact, any_case

    def find(self, name: Any) -> list[int]:
        """Return every gene that `name` stands for. Letter case is ignored only where just one gene fits."""
        exact, any_case = self._positions
        name = str(name).strip()
        if found := exact.get(name) or exact.get(unversioned(name)):
            own = [position for position in found if self.var_names[position] == name]
            return own or found
        found = sorted(set(any_case.get(name.upper(), [])))
        return found if len(set(self.symbols[found])) == 1 else []

    def locate(self, name: Any, argument: str) -> int | None:
        """Return the one gene that `name` stands for, or None if there is none."""
        found = self.find(name)
        if len(found) > 1:
            ids = [gene_id for gene_id in self.ids[found] if gene_id]
            by_id = f"Name one by its ID ({listed(ids)}), or call" if ids else "Call"
            raise ValueError(
                f"`{argument}`: {len(found)} genes share the symbol {str(name)!r}. "
                f"{by_id} `adata.var_names_make_unique()` first."
            )
        if not found and str(name).strip() in self.raw_only:
            raise ValueError(
                f"`{argument}`: {str(name)!r} is only in `adata.raw`, and genes come from `adata.var_names`. "
                "Use `adata.raw.to_adata()` to reach every gene."
            )
        return found[0] if found else None

    def require(self, names: Iterable[Any], argument: str) -> np.ndarray:
        """Return the distinct positions of `names`, in their order. Every one must exist."""
        located = {str(name): self.locate(name, argument) for name in names}
        if unknown := [name for name, position in located.items() if position is None]:
            hints = "".join(f" {name!r}: {hint}." for name in unknown[:5] if (hint := self._hint(name)))
            raise ValueError(f"`{argument}` names genes that the data lacks: {listed(unknown)}.{hints}")
        return np.array(list(dict.fromkeys(located.values())), dtype=np.intp)

    def _hint(self, name: str) -> str:
        if is_spreadsheet_date(name):
            return "this is a symbol that a spreadsheet turned into a date; retype it in a column formatted as text"
        close = near(name, self.symbols)
        return f"did you mean {listed(close)}" if close else ""


def read_genes(adata: AnnData, gene_symbols: str | None = None, gene_ids: str | None = None) -> GeneIndex:
    """Index the genes of `adata`."""
    var_names = np.asarray(adata.var_names, dtype=object)
    named_by_id = len(var_names) > 0 and np.mean([is_ensembl(name) for name in var_names[:200]]) > 0.5
    if gene_symbols is None and named_by_id:
        symbols = _text(adata, _usual_column(adata, _SYMBOL_COLUMNS), "gene_symbols", var_names)
    else:
        symbols = _text(adata, gene_symbols, "gene_symbols", var_names)
    blank = np.full(len(var_names), "", dtype=object)
    id_column = gene_ids or (None if named_by_id else _usual_column(adata, _ID_COLUMNS))
    ids = _text(adata, id_column, "gene_ids", var_names if named_by_id else blank)
    return GeneIndex(
        names=var_names if gene_symbols is None else symbols,
        var_names=var_names,
        symbols=symbols,
        ids=np.array([unversioned(gene_id) if "." in gene_id else gene_id for gene_id in ids], dtype=object),
        raw_only=frozenset() if adata.raw is None else frozenset(adata.raw.var_names) - frozenset(var_names),
    )


def _usual_column(adata: AnnData, usual: tuple[str, ...]) -> str | None:
    by_plain_name = {re.sub("[^a-z]", "", str(name).lower()): name for name in adata.var.columns}
    return next((by_plain_name[name] for name in usual if name in by_plain_name), None)


def _text(adata: AnnData, name: str | None, argument: str, default: np.ndarray) -> np.ndarray:
    if name is None:
        return default
    if name not in list(adata.var.columns):
        raise not_found(argument, name, "`var`", adata.var.columns)
    values = column(adata.var, name).astype(object)
    return np.where(pd.isna(values) | (values == ""), default, values.astype(str).to_numpy(dtype=object))
