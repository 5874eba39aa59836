"""Both levels on the real Alice recordings, with no options, and then again."""

import tempfile
from collections.abc import Iterator

from .measuring import DATA, Row, command


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as out:
        for stage in ("Alice", "Alice again"):
            first, second = (command(DATA / "alice", out, x) for x in ("participant", "group"))
            note = f"participant {first}; group {second}"
            yield Row(stage, first.seconds + second.seconds, note)
