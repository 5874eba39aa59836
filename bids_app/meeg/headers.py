"""Opening a recording with MNE, with what its BIDS sidecars say of channels and bad stretches."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mne
import numpy as np

from compscore_core.errors import CompscoreError, DataError, listed
from compscore_core.files import read_json, require
from compscore_core.meeg.sensors import INTRACRANIAL, UNITS
from compscore_core.tables import read_table

from ..dataset.index import BidsFile, Dataset
from ..dataset.inheritance import nearest
from .files import EXTENSIONS

log = logging.getLogger("compscore")

_ANALYSED = {"eeg": ("eeg",), "meg": ("mag", "grad"), "ieeg": INTRACRANIAL}
# The files that hold the samples and markers of a header with this extension.
_COMPANIONS = {".vhdr": (".eeg", ".vmrk"), ".set": (".fdt",)}
# Systems whose x points to the nose and y to the left. In the others, x points to the right.
_NOSE_FIRST = ("CTF", "4DBti", "KitYokogawa", "EEGLAB", "EEGLAB-HJ")
_HEAD_RADIUS = 0.095


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """MNE's readers fail in many ways on a damaged file. All become one error that names it."""
    try:
        with mne.use_log_level("error"):
            yield
    except (CompscoreError, MemoryError):
        raise
    except Exception as error:
        raise DataError(
            f"{path} cannot be read as a continuous recording ({error}). Check that it is whole, "
            "and that it holds no epochs."
        ) from None


def parts(file: BidsFile) -> list[Path]:
    """The file, and those beside it that hold its samples."""
    others = [file.path.with_suffix(ending) for ending in _COMPANIONS.get(file.extension, ())]
    return [require(path) for path in (file.path, *others) if path.is_symlink() or path.exists()]


def open_run(dataset: Dataset, file: BidsFile, datatype: str) -> tuple[mne.io.BaseRaw, float]:
    """The run with its samples still on disk, and the time of its first on the events' clock.

    Channels that are not of this ``datatype`` are typed `misc`, and so are not analysed.
    """
    parts(file)
    with readable(file.path):
        raw = mne.io.read_raw(file.path)
    # BrainVision's markers have a type, which MNE puts before their description.
    marks = {own: own.removeprefix("Comment/") for own in raw.annotations.description}
    raw.annotations.rename({old: new for old, new in marks.items() if new.startswith("BAD_")})
    types = dict(zip(raw.ch_names, raw.get_channel_types(), strict=True))
    if channels := nearest(dataset, file, "channels", ".tsv"):
        types |= _described(raw, channels, channels.root == file.root, types)
    wanted = _ANALYSED[datatype]
    if datatype == "ieeg" and not set(types.values()) & set(wanted):
        # EDF and BrainVision have no types of their own, and MNE calls every channel EEG.
        types = {name: "ecog" if kind == "eeg" else kind for name, kind in types.items()}
    if not set(types.values()) & set(wanted):
        raise DataError(
            f"{file.path} has no channel of type {listed(wanted)}. Check its _channels.tsv."
        )
    if others := sorted(set(types.values()) & set(UNITS) - set(wanted)):
        log.info("%s: the channels of type %s are not analysed.", file.name, listed(others))
    # `set_channel_types` would refuse a channel that an average reference names.
    codes = {k: mne.create_info(1, 1.0, k)["chs"][0]["kind"] for k in (*wanted, "misc")}
    for own, kind in zip(raw.info["chs"], types.values(), strict=True):
        own["kind"] = codes.get(kind, codes["misc"])
    start = _start_time(dataset, file, raw, datatype)
    _mark_bad_events(dataset, file, raw, start)
    if datatype == "eeg":
        _place_electrodes(dataset, file, raw)
    return raw, start


def _described(
    raw: mne.io.BaseRaw, channels: BidsFile, is_own: bool, types: dict[str, str]
) -> dict[str, str]:
    """The types in `channels.tsv`. Its bad channels are marked, if it is the dataset's own.

    The raw dataset's may have been mended since, so a derivative's file says which are bad.
    """
    table = read_table(channels.path, ("name", "type"))
    names = table.texts(table.require("name"))
    if is_own and not set(names) & set(raw.ch_names):
        raise DataError(
            f"{channels.path} names {listed(names, 4)}, and the recording has "
            f"{listed(raw.ch_names, 4)}. Make them agree."
        )
    if status := table.find("status"):
        said = dict(zip(names, map(str.lower, table.texts(status)), strict=True))
        if odd := set(said.values()) - {"good", "bad", ""}:
            raise DataError(f"{channels.path}: status is good, bad or n/a; got {listed(odd)}.")
        bad = [n for n in raw.ch_names if said.get(n) == "bad" and n not in raw.info["bads"]]
        if is_own:
            raw.info["bads"] = [*raw.info["bads"], *bad]
        elif bad:
            log.warning(
                "%s marks %s as bad, and the derivative does not, so they count as mended. If they "
                "are not, put a copy of that file beside the derivative's recording.",
                *(channels.name, listed(bad)),
            )
    kinds = zip(names, map(str.lower, table.texts(table.require("type"))), strict=True)
    # A file that holds MEG sensors knows their types better than any table.
    return {n: k for n, k in kinds if k and types.get(n) not in (None, "mag", "grad")}


def _start_time(dataset: Dataset, file: BidsFile, raw: mne.io.BaseRaw, datatype: str) -> float:
    """BIDS counts from a recording's first sample, whatever its number.

    A derivative with no events of its own keeps the raw run's clock, and may have been cropped.
    """
    events = nearest(dataset, file, "events", ".tsv")
    if not file.in_derivative or (events and events.root == file.root):
        return 0.0
    originals = [
        other
        for other in dataset.of_run(file, datatype)
        if not other.in_derivative and other.extension in EXTENSIONS
    ]
    if originals and not originals[0].extension.startswith(".fif"):
        return float(raw.first_time)
    if originals and originals[0].path.exists():
        with readable(originals[0].path):
            original = mne.io.read_raw_fif(originals[0].path, allow_maxshield="yes")
        return round(raw.first_time - original.first_time, 6)
    if raw.first_samp:
        log.warning(
            "%s starts at %g s, and its raw recording is not here to show whether it was cropped. "
            "Times count from its first sample. If it was, give the seconds cut as a negative "
            "--stimulus-offset.",
            *(file.name, raw.first_time),
        )
    return 0.0


def _mark_bad_events(dataset: Dataset, file: BidsFile, raw: mne.io.BaseRaw, start: float) -> None:
    """MNE-BIDS keeps a recording's annotations in its events."""
    if not (events := nearest(dataset, file, "events", ".tsv")):
        return
    table = read_table(events.path, ("onset", "trial_type"))
    if not (kind := table.find("trial_type")):
        return
    # Where the type is the word itself, `bad` and `badge` are words.
    bad = table.where(np.array([t.upper().startswith("BAD_") for t in table.texts(kind)], bool))
    if len(bad.cells):
        onsets, lengths = (bad.numbers(bad.require(name)) for name in ("onset", "duration"))
        if np.isnan(onsets + lengths).any():
            raise DataError(f"{events.path} has a BAD_ event with no onset or no duration.")
        raw.annotations.append(raw.first_time + onsets - start, lengths, "BAD_")


def _place_electrodes(dataset: Dataset, file: BidsFile, raw: mne.io.BaseRaw) -> None:
    """Positions serve maps and neighbours alone, so they are scaled to a head of the usual size."""
    same = [
        other
        for other in dataset.near(file, "electrodes")
        if other.extension == ".tsv"
        and other.root in (file.root, dataset.root)
        and other.entities.get("ses") in (None, file.entities.get("ses"))
    ]
    channels = [own for own in raw.info["chs"] if np.nan_to_num(own["loc"][:3]).any()]
    if channels or not same:
        return
    table = read_table(same[-1].path, ("name", "x"))
    places = np.column_stack([table.numbers(table.require(axis)) for axis in "xyz"])
    if not np.nan_to_num(places).any():
        return
    system = same[-1].path.with_name(same[-1].name.replace("electrodes.tsv", "coordsystem.json"))
    if system.exists() and read_json(system).get("EEGCoordinateSystem") in _NOSE_FIRST:
        places = places[:, [1, 0, 2]] * [-1, 1, 1]
    places *= _HEAD_RADIUS / np.nanmedian(np.linalg.norm(places, axis=1))
    by_name = dict(zip(table.texts(table.require("name")), places, strict=True))
    for own in raw.info["chs"]:
        own["loc"][:3] = by_name.get(own["ch_name"], np.nan)
