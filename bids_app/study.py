"""What the participant level needs to know of a dataset, whatever was recorded."""

from pathlib import Path
from typing import Any, NamedTuple, Protocol

from compscore_core.errors import MissingInputError

from .output.folder import Analysis
from .words.stimuli import Words


class Unit(NamedTuple):
    """One participant in one task: what is analysed, or fails, as a whole."""

    subject: str
    task: str

    def __str__(self) -> str:
        return f"sub-{self.subject}_task-{self.task}"


class Job(Protocol):
    """A unit whose files have passed the quick checks."""

    @property
    def signature(self) -> str:
        """Changes when its inputs do."""

    def run(self, analysis: Analysis) -> dict[str, Any]:
        """Write the unit's results, and return what the group level must know of them."""


class Study(Protocol):
    """``units`` has every participant, selected or not."""

    datatype: str
    words: Words
    units: list[Unit]
    default_regressors: tuple[str, ...]
    default_baseline: tuple[str, ...]
    settings: dict[str, Any]
    """Whatever, besides the regressors, must be the same for all participants."""

    def stimuli(self, task: str) -> list[str]: ...

    def signature(self, unit: Unit) -> str:
        """Changes when the unit's words are placed otherwise. It reads no recording."""

    def describe(self, unit: Unit) -> list[str]:
        """Which file gets which words, a line each."""

    def prepare(self, unit: Unit) -> Job: ...


def locate(path: Path, *folders: Path) -> Path:
    """Find a relative path in the working folder, or else in one of ``folders``."""
    for candidate in (path, *(folder / path for folder in folders)):
        if candidate.exists() or candidate.is_symlink():
            return candidate
    others = "" if path.is_absolute() else "".join(f" or in {folder}" for folder in folders)
    raise MissingInputError(f"{path} does not exist{' here' * bool(others)}{others}.")


def file_stamp(path: Path) -> tuple[str, int, int]:
    """Stands for a recording's content, which is too large to read just to compare."""
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns
