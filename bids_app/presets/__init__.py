"""The papers' analyses. A preset is a configuration file that ships with the package."""

import tomllib
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in _FOLDER.glob("*.toml"))


def preset(name: str) -> dict[str, Any]:
    """Options at the top level; the settings of the paper's own tests in tables."""
    return tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
