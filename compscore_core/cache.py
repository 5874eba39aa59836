"""Regressor tables on disk, keyed by everything that decides their values."""

import io
import json
import logging
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from . import __version__
from .atomic import atomic
from .digests import content_digest, digest
from .lm.hub import revision
from .lm.regressor import LanguageModelRegressor
from .options import named_paths, option_values
from .regressor import Regressor
from .text import Text, text_digest

log = logging.getLogger("compscore")


def cache_key(regressor: Regressor, text: Text) -> str:
    """Cover the text, the options, named files, the source and the model's revision.

    A file counts by its contents, not its path. The label and the device change no value.
    """
    options = option_values(regressor)
    del options["label"]
    for key, path in named_paths(regressor).items():
        # Text may name a file by accident, so its own value still counts.
        is_path = key == "model" or isinstance(getattr(regressor, key), Path)
        options[key] = content_digest(path) if is_path else [path.name, content_digest(path)]
    source = _source(type(regressor))
    parts: list[object] = [__version__, regressor.name, text_digest(text), options, source]
    if isinstance(regressor, LanguageModelRegressor):
        parts.append(revision(regressor.model))
    return f"{regressor.name}-{digest(parts)}"


def _source(cls: type) -> list[str]:
    """Fingerprint the file, or the whole package, of a class and of each of its bases."""
    digests = set()
    for base in cls.__mro__:
        package = base.__module__.partition(".")[0]
        if package == __package__ or package in sys.stdlib_module_names:
            continue
        module = sys.modules[package]
        paths = list(getattr(module, "__path__", [getattr(module, "__file__", None)]))
        for path in paths:
            # A class typed into a notebook has no file in which an edit would show.
            known = path and Path(path).exists()
            digests.add(content_digest(Path(path), "*.py") if known else uuid.uuid4().hex)
    return sorted(digests)


class Cache:
    """A folder of tables that several analyses and processes can share.

    KEY.npz       a table
    KEY.lock      held by the process that computes it, which alone writes the two below
    KEY.scratch/  the states of its forward pass
    KEY.layers/   its finished layers, which outlive a crash
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def lock(self, key: str) -> FileLock:
        """Held while a table is computed. The system releases it if the process dies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / f"{key}.lock")

    @contextmanager
    def scratch(self, key: str) -> Iterator[Path]:
        """A folder for the holder of the key's lock."""
        folder = self.folder / f"{key}.scratch"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def layers(self, key: str) -> "Cache":
        """Where the holder of the key's lock keeps the layers that it has finished."""
        return Cache(self.folder / f"{key}.layers")

    def sweep(self) -> None:
        """Delete what no living process uses and no rerun can resume from."""
        leftovers = [(path.stem, path) for path in self.folder.glob("*.scratch")]
        leftovers += [(p.stem.partition("-")[2], p) for p in self.folder.glob(".*-*.npz")]
        for path in self.folder.glob("*.layers"):
            if path.with_suffix(".npz").exists():
                leftovers.append((path.stem, path))
        for key, path in leftovers:
            with suppress(Timeout, FileNotFoundError, PermissionError), self.lock(key).acquire(0):
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def get(self, key: str) -> pd.DataFrame | None:
        """The stored table, or None if it is absent or damaged."""
        path = self.folder / f"{key}.npz"
        try:
            stored = io.BytesIO(path.read_bytes())
        except FileNotFoundError:
            return None
        try:
            with np.load(stored) as entry:
                if entry.zip.testzip():
                    raise ValueError("a checksum differs")
                table = pd.DataFrame(entry["values"], columns=entry["names"].tolist())
                table.attrs = json.loads(entry["attrs"].item())
        except Exception:  # What a damaged archive raises depends on the byte that changed.
            log.warning("The cache entry %s is damaged, so it is computed again.", path)
            path.unlink(missing_ok=True)
            return None
        return table

    def put(self, key: str, table: pd.DataFrame) -> None:
        """Store a table with its ``attrs``."""
        with atomic(self.folder / f"{key}.npz") as partial:
            np.savez(
                partial,
                values=table.to_numpy(),
                names=np.array(list(table.columns)),
                attrs=json.dumps(table.attrs),
            )
