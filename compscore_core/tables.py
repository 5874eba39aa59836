"""The one reader of tables, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from .errors import DataError, listed
from .reading import read_text

_MISSING_NUMBERS = {"", "n/a", "na", "nan", ".", "#n/a"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')


def normalised(name: str) -> str:
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\s_.-]+", "", name).casefold()


@dataclass(frozen=True)
class Table:
    """A file's cells as text. The index of ``cells`` is the line number."""

    path: Path
    cells: pd.DataFrame

    def find(self, *names: str) -> str | None:
        """The header of the first of ``names`` that is there, however it is spelt."""
        for name in names:
            matches = [c for c in self.cells.columns if normalised(c) == normalised(name)]
            if name in matches or len(matches) == 1:
                return name if name in matches else matches[0]
            if matches:
                raise DataError(f"{self.path}: {listed(matches)} all mean {name!r}. Keep one.")
        return None

    def require(self, *names: str) -> str:
        """As `find`, with an error if none is there."""
        if (column := self.find(*names)) is None:
            raise DataError(
                f"{self.path} has no column {' or '.join(map(repr, names))}. "
                f"Its columns are {listed(self.cells.columns, 12)}."
            )
        return column

    def texts(self, column: str) -> list[str]:
        """A column as text. Only BIDS's `n/a` is missing, so `NA` and `null` stay words."""
        return ["" if cell == "n/a" else cell for cell in self.cells[column].tolist()]

    def numbers(self, column: str) -> np.ndarray:
        """A column as floats, with NaN where missing."""
        cells = self.cells[column].tolist()
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            if _NUMBER.fullmatch(cell):
                if "," in cell and not self._decimal_commas:
                    raise DataError(
                        f"{self._place(row, column)}: the comma in {cell!r} may mark decimals or "
                        "thousands. Write numbers with a decimal point and no other mark."
                    )
                values[row] = float(cell.replace(",", "."))
            if not np.isfinite(values[row]) and cell.lower() not in _MISSING_NUMBERS:
                raise DataError(
                    f"{self._place(row, column)}: {cell!r} is not a number. "
                    "Write a plain number, or n/a if it is missing."
                )
        return values

    def values(self, column: str) -> np.ndarray | list[str | None]:
        """A column of unknown kind: numbers if it holds nothing else, otherwise text."""
        try:
            return self.numbers(column)
        except DataError:
            return [text or None for text in self.texts(column)]

    def _place(self, row: int, column: str) -> str:
        return f"{self.path}, line {self.cells.index[row]}, column {column!r}"

    @cached_property
    def _decimal_commas(self) -> bool:
        """Whether some number, such as 0,25, shows that commas mark decimals."""
        return any(
            "," in cell and _NUMBER.fullmatch(cell) and not _THOUSANDS.fullmatch(cell)
            for name in self.cells.columns
            if "word" not in normalised(name) or "onset" in normalised(name)
            for cell in self.cells[name].tolist()
        )


def read_table(path: Path, expect: Collection[str] = (), text: str | None = None) -> Table:
    """Read a table split by tabs, semicolons or commas, in which one line is one row.

    The header is the first row with one of the names in ``expect``, or failing that the first
    that is not a title. ``text`` is the file's content, where the caller has it already.
    """
    numbered = enumerate(re.split(r"\r\n|\r|\n", read_text(path) if text is None else text), 1)
    lines = {number: line for number, line in numbered if line.strip()}
    if not lines:
        raise DataError(f"{path} is empty.")
    start, delimiter = _find_header(lines, expect)
    rows = _split({n: line for n, line in lines.items() if n >= start}, delimiter)
    header = rows.pop(start)
    rows = {number: row for number, row in rows.items() if any(row)}
    for number, row in rows.items():
        if any(row[len(header) :]):
            raise DataError(
                f"{path}, line {number} has {len(row)} cells, but the header has {len(header)}. "
                f"Put a cell that holds {delimiter!r} in double quotes."
            )
        row[:] = (row + [""] * len(header))[: len(header)]
    if not rows:
        raise DataError(f"{path} has a header but no rows.")
    names = pd.Index([name or f"unnamed{i + 1}" for i, name in enumerate(header)])
    if names.has_duplicates:
        raise DataError(f"{path} has two columns named {names[names.duplicated()][0]!r}.")
    cells = pd.DataFrame(list(rows.values()), list(rows), names, dtype=object)
    used = [bool(name) or cells.iloc[:, i].any() for i, name in enumerate(header)]
    return Table(path, cells.loc[:, np.array(used, bool)])


def _find_header(lines: dict[int, str], expect: Collection[str]) -> tuple[int, str]:
    """The header's line number and its delimiter."""
    wanted = {normalised(name) for name in expect}
    top = list(lines.items())[:50]
    for number, line in top:
        for delimiter in "\t;,":
            if wanted & {normalised(cell.strip('" ')) for cell in line.split(delimiter)}:
                return number, delimiter
    # A title may hold a comma, so the delimiter is one that most lines have.
    delimiter = next((d for d in "\t;," if 2 * sum(d in line for _, line in top) > len(top)), "\t")
    filled = {n: sum(bool(c.strip()) for c in line.split(delimiter)) for n, line in top}
    return next(n for n in filled if 2 * filled[n] > max(filled.values())), delimiter


def _split(lines: dict[int, str], delimiter: str) -> dict[int, list[str]]:
    """Split each line alone, so that a stray quote can never swallow the next."""
    quoting = delimiter != "\t" or _quotes_are_syntax(list(lines.values()))
    rows = {}
    for number, line in lines.items():
        row = line.split(delimiter)
        if quoting and '"' in line:
            with suppress(csv.Error):
                reader = csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True)
                row = next(reader)
        rows[number] = [cell.strip() for cell in row]
    return rows


def _quotes_are_syntax(lines: list[str]) -> bool:
    """Whether a tab-separated file's quotes wrap its cells, or are its words' own.

    A writer that quotes does so for the header too, or doubles the quotes inside a cell.
    """
    cells = [cell.strip() for line in lines if '"' in line for cell in line.split("\t")]
    quoted = [cell for cell in cells if '"' in cell]
    wrapped = all(_QUOTED.fullmatch(cell) for cell in quoted)
    return '"' in lines[0] or (wrapped and any('""' in cell for cell in quoted))
