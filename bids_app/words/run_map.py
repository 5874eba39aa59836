"""The --run-map table: which run gets which words, and when they start."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from compscore_core.errors import DataError, listed
from compscore_core.tables import read_table

_SELECTORS = {"subject": "sub", "session": "ses", "task": "task", "run": "run"}
_VALUES = ("annotation", "section", "offset")


class RunMap:
    """A blank selector matches every run. Where rows overlap, the more specific one wins."""

    def __init__(self, path: Path) -> None:
        self.path = path
        table = read_table(path, [*_SELECTORS, *_VALUES])
        headers = {name: h for name in (*_SELECTORS, *_VALUES) if (h := table.find(name))}
        unknown = table.cells.columns.difference(list(headers.values()))
        if len(unknown) or not headers.keys() & set(_VALUES):
            raise DataError(
                f"{path} has the columns {listed(table.cells.columns)}. A run map takes "
                f"{listed(_SELECTORS)}, and at least one of {listed(_VALUES)}."
            )
        columns = {name: table.texts(header) for name, header in headers.items()}
        if "offset" in headers:
            offsets = table.numbers(headers["offset"])
            columns["offset"] = ["" if np.isnan(offset) else str(offset) for offset in offsets]
        self.rows = []
        for row, line in enumerate(table.cells.index):
            cells = {name: column[row] for name, column in columns.items() if column[row]}
            selector = {
                key: cells.pop(name).removeprefix(f"{key}-")
                for name, key in _SELECTORS.items()
                if name in cells
            }
            self.rows.append((line, selector, cells))

    @property
    def annotations(self) -> list[str]:
        return list(dict.fromkeys(v["annotation"] for _, _, v in self.rows if "annotation" in v))

    def unused_lines(self, runs: list[dict[str, str]]) -> list[int]:
        return [line for line, s, _ in self.rows if not any(_matches(s, run) for run in runs)]

    def lookup(self, entities: Mapping[str, str]) -> dict[str, str]:
        """The annotation, section and offset of one run, as far as the map gives them."""
        matching = [row for row in self.rows if _matches(row[1], entities)]
        found = {}
        for name in _VALUES:
            rows = [(len(s), line, values[name]) for line, s, values in matching if name in values]
            best = [row for row in rows if row[0] == max(rows)[0]]
            if len({value for _, _, value in best}) > 1:
                raise DataError(
                    f"{self.path}, lines {listed(line for _, line, _ in best)} give one run "
                    f"different values of {name}. Keep one, or make one more specific."
                )
            if best:
                found[name] = best[0][2]
        return found


def _matches(selector: Mapping[str, str], entities: Mapping[str, str]) -> bool:
    """Numbers match by value, since a spreadsheet saves 01 as 1."""

    def plain(label: str) -> str | int:
        return int(label) if label.isdecimal() else label

    return all(plain(entities.get(key, "")) == plain(label) for key, label in selector.items())
