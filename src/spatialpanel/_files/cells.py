"""From a text file or a workbook to a grid of text, indexed by line number."""

import csv
import gzip
import re
import unicodedata
import warnings
import zlib
from collections.abc import Callable
from io import StringIO
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd

from spatialpanel._messages import listed, not_found

FilePath = str | PathLike[str]

TOP_LINES = 50  # a header is looked for among these
_MOST_CHARACTERS = 50_000_000
_SEPARATORS = ("\t", ";", ",", "|", " ")  # a tie goes to the earlier one: a comma may be a decimal mark
_QUOTED = re.compile(r'"[^"\n]*"')
# Zero-width characters come with text pasted from a web page, and a mark in mid-file with files that were joined.
_UNSEEN = str.maketrans("\u00a0\u202f\u2010\u2011", "  --", "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\u00ad\x1a")


def ending(path: FilePath) -> str:
    """Return the file's extension in lower case, looking past `.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_text(path: FilePath) -> str:
    opener = gzip.open if str(path).lower().endswith(".gz") else open
    not_text = f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx."
    try:
        with opener(Path(path).expanduser(), "rt", encoding="utf-8-sig") as file:
            text = file.read(_MOST_CHARACTERS)
    except UnicodeDecodeError as error:
        raise ValueError(not_text) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is cut short or is not a gzip file ({error}). Copy it again.") from error
    if "\0" in text:
        raise ValueError(not_text)
    if len(text) == _MOST_CHARACTERS:
        raise ValueError(f"{path} has over {_MOST_CHARACTERS:,} characters, so it is not a list of genes.")
    return text.translate(_UNSEEN)


def read_cells(path: FilePath, sheet: str | None, is_header: Callable[[str], bool]) -> tuple[pd.DataFrame, str]:
    """Return the filled rows as stripped text, and the separator. A cell past the end of its line is missing."""
    if ending(path) in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ValueError(f"{path}: {ending(path)} workbooks are not read. Save it as .xlsx or as 'CSV UTF-8'.")
    if ending(path) in (".xlsx", ".xlsm"):
        cells, separator = _read_sheet(path, sheet), ""
    elif sheet is not None:
        raise ValueError(f"`sheet` is for .xlsx workbooks, and {path} is not one. Leave it out.")
    else:
        text = read_text(path)
        if hint := re.match("sep=(.)(?=\n)", text):  # Excel's own
            text = text[hint.end() :]
        separator = hint[1] if hint else _separator(text, is_header)
        cells = _split(path, text, separator)
    cells = cells.set_axis(cells.index + 1).map(_tidy, na_action="ignore").astype(object)
    return cells[(cells.notna() & (cells != "")).any(axis=1)], separator


def _tidy(cell: object) -> str:
    text = unicodedata.normalize("NFC", str(cell).strip())  # macOS may store accents apart
    # Both `="SEPT2"` and `'SEPT2` are ways to keep a spreadsheet from changing a name.
    if text.startswith(('="', "'")):
        text = text[2:].removesuffix('"') if text[0] == "=" else text[1:].removesuffix("'")
    return text


def _separator(text: str, is_header: Callable[[str], bool]) -> str:
    """Choose the separator that reveals most column names, and then the one that most lines have."""
    lines = [line.strip(" ") for line in text.lstrip("\n").split("\n", TOP_LINES)[:TOP_LINES]]
    bare = [_QUOTED.sub("q", line) for line in lines if line and not line.startswith("#")]

    def evidence(separator: str) -> tuple[int, int]:
        having = sum(separator in line for line in bare)
        # A space also stands between the words of a title, so most lines must have one.
        if having == 0 or (separator == " " and (having <= len(bare) / 2 or any(map(has_other, bare[-1:])))):
            return 0, 0
        return max(sum(map(is_header, line.split(separator))) for line in lines), having

    def has_other(line: str) -> bool:
        return any(separator in line for separator in _SEPARATORS[:-1])

    return max(_SEPARATORS, key=evidence)


def _split(path: FilePath, text: str, separator: str) -> pd.DataFrame:
    lines = [line.strip(" ") for line in text.split("\n")]
    try:
        return pd.read_csv(
            StringIO("\n".join(lines)),
            sep=separator,
            header=None,
            names=range(1 + max(line.count(separator) for line in lines)),
            dtype=object,
            na_filter=False,  # NA and nan are genes
            skip_blank_lines=False,
            skipinitialspace=True,
            engine="python",  # it alone tells a short line from one that ends in empty cells
        )
    except pd.errors.EmptyDataError:
        return pd.DataFrame()
    except (pd.errors.ParserError, csv.Error) as error:
        odd = next((f", line {number}" for number, line in enumerate(lines, 1) if line.count('"') % 2), "")
        raise ValueError(f"{path}{odd}: a quotation mark is unclosed or misplaced ({error}). Remove it.") from error


def _read_sheet(path: FilePath, sheet: str | None) -> pd.DataFrame:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, not values
            sheets = pd.read_excel(Path(path), None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (BadZipFile, KeyError, SyntaxError, zlib.error) as error:
        raise ValueError(f"{path} is cut short, locked or not an .xlsx workbook ({error}). Save it again.") from error
    filled = [name for name, cells in sheets.items() if not cells.empty]
    if sheet is None and len(filled) > 1:
        raise ValueError(f"{path} has several sheets: {listed(filled)}. Pass one as `sheet`, or save it on its own.")
    if sheet is not None and sheet not in sheets:
        raise not_found("sheet", sheet, str(path), sheets)
    cells = sheets[sheet or (filled or list(sheets))[0]]
    # pandas reads a cell that shows an error, such as #REF!, as NaN.
    return cells.map(lambda cell: "#ERROR!" if pd.isna(cell) else str(cell).translate(_UNSEEN))
