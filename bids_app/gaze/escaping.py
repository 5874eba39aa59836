"""Words that a table cannot hold as they are: formulas, and the text `n/a`.

`write_table` puts an apostrophe before a formula. `escaped` adds one wherever that alone could not
be undone, so that reading gives back every word.
"""

import re
from collections.abc import Mapping
from typing import Any

from ..writing import FORMULA

_AMBIGUOUS = re.compile(f"'+{FORMULA}|'*n/a$")
_GUARDED = re.compile(f"'+({FORMULA}|n/a$)")


def escaped(word: str) -> str:
    """What to hand to `write_table`."""
    return "'" + word if _AMBIGUOUS.match(word) else word


def unescaped(cell: str) -> str:
    """The word in a cell of a table that compscore wrote."""
    return cell[1:] if _GUARDED.match(cell) else cell


def is_ours(sidecar: Mapping[str, Any]) -> bool:
    """Whether the sidecar is one that compscore wrote."""
    return "FormatVersion" in sidecar and "compscore-bids" in (
        sidecar.get("SoftwareVersions") or ()
    )
