"""Find the header of a grid of text, and its columns by their usual names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from spatialpanel._files.cells import TOP_LINES, FilePath, read_cells
from spatialpanel._messages import listed, warn

# Patterns for a header in lower case, with only its letters and digits. The more telling ones come first.
SYMBOL = (
    "(gene|hgnc|mgi|official|officialgene|approved)?symbols?",
    "(target|marker|candidate|panel)?genes?(list)?",
    "(external)?genenames?",
    "(feature|marker)(name)?s?",
    "(target)?names?|targets?",
)
GENE_ID = ("ensembl(gene)?(ids?)?|genestableid", "(gene|feature)ids?", "id")  # IDS is a gene
PRIORITY = ("priority(score)?|priorities|prio", "weights?", "scores?")
TYPE = ("celltypes?(name)?", "types?|annotations?|labels?|populations?", "clusters?|groups?|class")
COMPLEX = ("complex(es)?(name|id)?", "(interaction|pair|group)(name|id)?", "name")
LIGAND = ("ligandcomplex", "ligands?(gene)?(symbol)?")
RECEPTOR = ("receptorcomplex", "receptors?(gene)?(symbol)?")
SUBUNIT = ("(gene|subunit|partner)([0-9]+|[ab])|subunits?|members?",)
UNNAMED = ("x|v[0-9]|0",)  # what R and pandas call a column that has no name
NOTES = ("notes?|remarks?|comments?|references?|sources?",)
_TOTAL = ("total", "totals", "grandtotal", "sum")

SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|NAME\?|[A-Z/0]+!)")
_TITLE_WORD = re.compile(r"\b(genes?|panels?|lists?|markers?|priorit\w+|complex\w*|table|export\w*|report)\b", re.I)


def looks_like_symbol(text: str) -> bool:
    """Tell a likely gene from a word. Many real symbols fail this, so it only ever raises a doubt."""
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z-]*\d[\w.-]*|[A-Z-]{3,}", text))


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of text, indexed by line number, with columns numbered from 0."""

    path: FilePath
    header: list[str]  # empty if the file has none
    rows: pd.DataFrame
    separator: str = ""

    def columns(self, patterns: Iterable[str]) -> list[int]:
        """Return the columns that have one of the names, in the order of `patterns`."""
        plain = [_plain(name) for name in self.header]
        return [number for pattern in patterns for number, name in enumerate(plain) if re.fullmatch(pattern, name)]

    def first(self, columns: list[int]) -> pd.Series | None:
        """Return the first of some columns, unless another of the same name contradicts it."""
        if not columns:
            return None
        for other in self.columns([_plain(self.header[columns[0]])]):
            if other in columns and not self.rows[other].equals(self.rows[columns[0]]):
                raise ValueError(f"{self.path} has several columns called {self.header[other]!r}. Keep one of them.")
        return self.rows[columns[0]]

    def column(self, patterns: Iterable[str]) -> pd.Series | None:
        return self.first(self.columns(patterns))

    def lacks(self, wanted: str) -> ValueError:
        """Build the error for a table whose columns are not understood."""
        top = self.header or list(self.rows.iloc[0])
        return ValueError(f"{self.path}: the columns are not clear from {listed(filter(None, top))}. {wanted}")


def refuse(path: FilePath, cells: pd.Series, problem: str) -> None:
    """Raise if there are any `cells`, naming them and their lines."""
    if len(cells):
        lines = list(dict.fromkeys(cells.index))
        place = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{' and others' * (len(lines) > 5)}"
        raise ValueError(f"{path}, {place} ({listed((str(cell)[:60] for cell in cells), 5)}): {problem}")


def read_table(path: FilePath, sheet: str | None, names: Iterable[str]) -> Table:
    """Read a file whose header, if it has one, holds some of `names`. Titles and comments are dropped."""
    known = re.compile("|".join(names))

    def is_header(cell: object) -> bool:
        return isinstance(cell, str) and known.fullmatch(_plain(cell)) is not None

    cells, separator = read_cells(path, sheet, is_header)
    if cells.empty:
        raise ValueError(f"{path} is empty.")
    leading = pd.Series([next(filter(None, row)) for row in cells.fillna("").to_numpy()], cells.index, dtype=object)
    is_comment = leading.map(lambda cell: cell[0] == "#" and not SPREADSHEET_ERROR.fullmatch(cell))
    hits = cells.head(TOP_LINES).map(is_header).sum(axis=1)
    is_comment[hits.index[hits > 1]] = False  # `#gene,priority`
    cells, leading, hits = cells[~is_comment], leading[~is_comment], hits[~is_comment]
    if cells.empty:
        raise ValueError(f"{path} has only comments.")

    if hits.any():
        best = hits.index[hits == hits.max()]
        line = best[0]
        while line != cells.index[-1] and (following := cells.index[cells.index.get_loc(line) + 1]) in best:
            line = following  # a title such as "Genes" above the header "symbol"
        if strays := [
            cell for cell in leading[leading.index < line] if looks_like_symbol(cell) and not is_header(cell)
        ]:
            warn(f"{path}: what stands above the header in line {line} was taken for a title: {listed(strays)}.")
    else:
        is_title = (cells.fillna("") != "").sum(axis=1).eq(1) & leading.map(_is_title)
        cells = cells[~is_title.cummin()]
        if cells.empty:
            raise ValueError(f"{path} has only a title.")
        line = cells.index[0] if all(re.fullmatch(f"|{UNNAMED[0]}", _plain(c)) for c in cells.iloc[0].dropna()) else 0
    header, rows = list(cells.loc[line].dropna()) if line else [], cells[cells.index > line]
    if len(rows) > 1 and _plain(leading.iloc[-1]) in _TOTAL:
        rows = rows.iloc[:-1]
    if rows.empty:
        raise ValueError(f"{path} has a header and no rows.")
    return Table(path, *_aligned(path, header, rows), separator)


def _aligned(path: FilePath, header: list[str], rows: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """Put each name over its column, and drop empty columns and repeats of the header."""
    one_longer = (rows.notna().sum(axis=1) == len(header) + 1).all()
    rows = rows.fillna("")
    if header:
        if one_longer and (rows[len(header)] != "").all() and rows[0].is_unique:
            header = ["", *header]  # R's write.table gives row names no header
        beyond = rows.iloc[:, len(header) :].stack().droplevel(1)
        refuse(path, beyond[beyond != ""], "more cells than the header has. Quote values that hold the separator.")
        rows = rows.iloc[:, : len(header)]
        rows = rows[~(rows == header).all(axis=1)]
    kept = [number for number in rows if (rows[number] != "").any() or (header and header[number])]
    return [header[number] for number in kept if header], rows[kept].set_axis(range(len(kept)), axis=1)


def _is_title(text: str) -> bool:
    return " " in text and _TITLE_WORD.search(text) is not None


def _plain(name: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", name.lower())
