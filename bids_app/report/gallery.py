"""A report's figures: saved as files, and embedded in its page."""

from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path

from ..figures import FORMATS, Data, Drawing, save


@dataclass(frozen=True)
class Picture:
    title: str
    files: list[Path]
    png: str

    @classmethod
    def saved(cls, path: Path, title: str) -> "Picture | None":
        """The figure that another step wrote as the PNG ``path``, if it did."""
        if not path.exists():
            return None
        files = [path.with_suffix(suffix) for suffix in FORMATS]
        return cls(title, files, b64encode(path.read_bytes()).decode())


@dataclass
class Gallery:
    """Owns the files `<prefix>task-*_desc-*` in ``folder``/figures."""

    folder: Path
    prefix: str = ""
    formats: tuple[str, ...] = FORMATS
    saved: set[Path] = field(default_factory=set)

    def add(self, task: str, desc: str, draw: Drawing[Data], table: Data, title: str) -> Picture:
        path = self.folder / "figures" / f"{self.prefix}task-{task}_desc-{desc}.png"
        save(path, draw, table, title, self.formats)
        files = [path.with_suffix(suffix) for suffix in self.formats]
        self.saved.update(files)
        return Picture(title, files, b64encode(path.read_bytes()).decode())

    def remove_stale(self) -> None:
        """An earlier report's figure must not pass for this one's."""
        for path in (self.folder / "figures").glob(f"{self.prefix}task-*_desc-*"):
            if path.suffix in FORMATS and path not in self.saved:
                path.unlink(missing_ok=True)
