"""BIDS inheritance, which here also reaches from a derivative to its raw dataset."""

from collections.abc import Collection
from typing import Any

from compscore_core.errors import DataError, listed
from compscore_core.reading import read_json, require

from .index import BidsFile, Dataset


def applicable(
    dataset: Dataset, file: BidsFile, suffix: str, extension: str, ignoring: Collection[str] = ()
) -> list[list[BidsFile]]:
    """The files that apply to ``file``, in groups of equal rank, the most specific first.

    Its own dataset outranks the raw one. Other derivatives never apply.
    """
    folder = file.path.parent.relative_to(file.root)
    ranks: dict[tuple[bool, int, int], list[BidsFile]] = {}
    for other in dataset.near(file, suffix):
        own = other.root == file.root
        entities = {k: v for k, v in other.entities.items() if own or k not in ignoring}
        place = other.path.parent.relative_to(other.root)
        if (
            other.extension == extension
            and (own or other.root == dataset.root)
            and folder.is_relative_to(place)
            and entities.items() <= file.entities.items()
        ):
            ranks.setdefault((own, len(place.parts), len(entities)), []).append(other)
    return [ranks[rank] for rank in sorted(ranks, reverse=True)]


def nearest(dataset: Dataset, file: BidsFile, suffix: str, extension: str) -> BidsFile | None:
    """The one most specific file, such as a run's `_events.tsv`."""
    groups = applicable(dataset, file, suffix, extension)
    if groups and len(groups[0]) > 1:
        raise DataError(
            f"{listed(other.path for other in groups[0])} apply equally to {file.path.name}. "
            "Keep one."
        )
    return groups[0][0] if groups else None


def sidecar(dataset: Dataset, file: BidsFile) -> dict[str, Any]:
    """The merged sidecars of the file's own dataset."""
    merged: dict[str, Any] = {}
    for group in reversed(applicable(dataset, file, file.suffix, ".json")):
        for other in group:
            if other.root == file.root:
                merged |= read_json(other.path)
    return merged


def scan_timing(dataset: Dataset, file: BidsFile) -> tuple[float, float]:
    """RepetitionTime and StartTime in seconds. Image headers are too often wrong to be read."""
    own = sidecar(dataset, file)
    tr = own.get("RepetitionTime") or _raw_repetition_time(dataset, file)
    start = own.get("StartTime", 0)
    if tr is None:
        raise DataError(
            f"No sidecar gives the RepetitionTime of {file.path}. "
            'Add a JSON file of the same name with, for example, {"RepetitionTime": 2.0}.'
        )
    for key, value, least in [("RepetitionTime", tr, 0), ("StartTime", start, -30)]:
        if isinstance(value, bool) or not isinstance(value, int | float) or not least < value < 30:
            raise DataError(
                f"The sidecar of {file.path} gives {key} as {value!r}. "
                "It must be a number of seconds, not text or milliseconds."
            )
    return float(tr), float(start)


def _raw_repetition_time(dataset: Dataset, file: BidsFile) -> Any:
    """From the raw run's sidecars, of which a multi-echo run has several."""
    for group in applicable(dataset, file, "bold", ".json", ignoring=("echo", "part")):
        paths = [other.path for other in group if other.path.exists()] or [require(group[0].path)]
        values = [tr for path in paths if (tr := read_json(path).get("RepetitionTime")) is not None]
        if any(value != values[0] for value in values):
            raise DataError(f"{listed(paths)} disagree on RepetitionTime. Correct them.")
        if values:
            return values[0]
    return None
