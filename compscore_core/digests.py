"""Short fingerprints of settings, arrays and files, to tell when a result is stale."""

import hashlib
import json
from pathlib import Path

import numpy as np


def digest(*parts: object) -> str:
    """Fingerprint arrays and anything that JSON can hold."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        else:
            total.update(json.dumps(part, sort_keys=True, default=str).encode() + b"\0")
    return total.hexdigest()[:24]


def content_digest(path: Path, pattern: str = "*") -> str:
    """Fingerprint a file's bytes, or a folder's visible files that match ``pattern``."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    names = sorted(file.relative_to(path) for file in path.rglob(pattern) if file.is_file())
    visible = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    return digest([(name.as_posix(), content_digest(path / name)) for name in visible])
