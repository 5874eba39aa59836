"""The list of the files that compscore wrote, which are the only ones that it ever removes."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from compscore_core.atomic import final_path, on_write
from compscore_core.digests import content_digest
from compscore_core.errors import listed

log = logging.getLogger("compscore")


@dataclass(frozen=True)
class Inventory:
    """A text file with a line for each file written: the digest of its content, and its path.

    A file is listed just before it appears, so a job that is killed leaves none unlisted.
    """

    path: Path

    @contextmanager
    def recording(self) -> Iterator[None]:
        """List every file that is written within this block."""
        token = on_write.set(self.add)
        try:
            yield
        finally:
            on_write.reset(token)

    def add(self, file: Path, content: Path | None = None) -> None:
        """List ``file``. If it is not in place yet, ``content`` is where its bytes are."""
        name = Path(os.path.relpath(file, self.path.parent)).as_posix()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8") as lines:
            lines.write(f"\n{content_digest(content or file)} {name}")

    def altered(self) -> list[Path]:
        """The listed files that are gone, or that no longer hold what was written."""
        return [
            file
            for file, digests in self._listed().items()
            if not (file.is_file() and content_digest(file) in digests)
        ]

    def clear(self) -> None:
        """Remove the listed files. One that was edited is the user's work now, so it stays."""
        files, altered = set(self._listed()), set(self.altered())
        for file in files - altered:
            file.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)
        if edited := sorted(file for file in altered if file.exists()):
            log.info("Not removed, since compscore did not leave them so: %s.", listed(edited))
        for folder in {file.parent for file in files}:
            for hidden in folder.glob(".*"):
                if hidden not in files and final_path(hidden) in files:
                    hidden.unlink(missing_ok=True)
            with suppress(OSError):  # Only an empty folder can be removed.
                folder.rmdir()

    def _listed(self) -> dict[Path, set[str]]:
        """Each file's digests. It has several if it was written more than once."""
        files: dict[Path, set[str]] = {}
        with suppress(FileNotFoundError):
            for line in self.path.read_text("utf-8", errors="replace").split("\n"):
                content, _, name = line.partition(" ")
                if name:
                    file = Path(os.path.normpath(self.path.parent / name))
                    files.setdefault(file, set()).add(content)
        return files
