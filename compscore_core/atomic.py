"""Files that appear whole or not at all."""

import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

# Called just before a file appears, with its path and the hidden path that holds its content.
on_write: ContextVar[Callable[[Path, Path], None] | None] = ContextVar("on_write", default=None)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, and move it to ``path`` on success.

    The hidden name keeps the extension, from which some libraries take the format.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        if listener := on_write.get():
            listener(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def final_path(path: Path) -> Path:
    """Where a half-written file of `atomic` was meant to go. Any other path is unchanged."""
    return path.with_name(re.sub(r"^\.[0-9a-f]{8}-(?=.)", "", path.name))
