"""A recording's channels: their types and places, and which of them are neighbours."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import mne
import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import DataError, listed

log = logging.getLogger("compscore")

INTRACRANIAL = ("ecog", "seeg", "dbs")
# The channel types that are analysed: the unit of an effect, and how many of it make one SI unit.
UNITS = {"eeg": ("µV", 1e6), "mag": ("fT", 1e15), "grad": ("fT/cm", 1e13)}
UNITS |= dict.fromkeys(INTRACRANIAL, UNITS["eeg"])
# Caps whose channel names say where each one is. The first that has all of them is taken.
_CAPS = ("colin27_1005", "biosemi128", "biosemi256", "GSN-HydroCel-129", "GSN-HydroCel-257")
_PLACE = [f"loc{k}" for k in range(12)]


@dataclass(frozen=True)
class Sensors:
    """``table`` has a row for each channel by name: its type, and MNE's `coil` and `loc`.

    Nothing else of the file's header is kept, so no result can show who was recorded or when.
    """

    table: pd.DataFrame

    @classmethod
    def of(cls, info: mne.Info) -> Sensors:
        """The channels that record the brain, whether good or bad."""
        table = pd.DataFrame([own["loc"] for own in info["chs"]], info.ch_names, _PLACE)
        table["type"] = info.get_channel_types()
        table["coil"] = [int(own["coil_type"]) for own in info["chs"]]
        return cls(table[table["type"].isin(list(UNITS))])

    @classmethod
    def union(cls, parts: Sequence[Sensors], whose: str) -> Sensors:
        """Each name once, with its first known place."""
        every = pd.concat([part.table for part in parts])
        if len(mixed := every.groupby(level=0)["type"].nunique().loc[lambda n: n > 1]):
            raise DataError(
                f"Channels {listed(mixed.index)} have different types in the runs of {whose}. "
                "Give each one type, as in channels.tsv."
            )
        by_place = every.iloc[np.argsort(~cls(every).placed, kind="stable")]
        return cls(by_place[~by_place.index.duplicated()].loc[every.index.unique()])

    @property
    def names(self) -> pd.Index:
        return self.table.index

    @property
    def types(self) -> np.ndarray:
        return self.table["type"].to_numpy(str)

    @property
    def is_intracranial(self) -> bool:
        """Then a name means another place in each person."""
        return bool(np.isin(self.types, INTRACRANIAL).any())

    @property
    def placed(self) -> np.ndarray:
        position = self.table[_PLACE[:3]].to_numpy()
        return np.isfinite(position).all(1) & position.any(1)

    @property
    def factors(self) -> np.ndarray:
        """What turns each channel's volts or teslas into the unit of its effects."""
        return np.array([UNITS[kind][1] for kind in self.types])

    @property
    def units(self) -> str:
        by_unit = {UNITS[kind][0]: kind for kind in self.types}
        if len(by_unit) == 1:
            return next(iter(by_unit))
        return " or ".join(f"{unit} ({kind})" for unit, kind in by_unit.items())

    def where(self, chosen: np.ndarray) -> Sensors:
        return Sensors(self.table[chosen])

    def of_person(self, participant: str) -> Sensors:
        """Under names that no one else has, such as `01:G1`."""
        return Sensors(self.table.rename(index=lambda name: f"{participant}:{name}"))

    def on_a_cap(self) -> Sensors:
        """If no EEG channel has a place, take those of a standard cap that has all their names."""
        eeg = self.types == "eeg"
        if not eeg.any() or self.placed[eeg].any():
            return self
        for cap in _CAPS:
            places = mne.channels.make_standard_montage(cap)
            if set(self.names[eeg].str.lower()) <= set(map(str.lower, places.ch_names)):
                log.info("The EEG channels have no positions, so those of %s are used.", cap)
                info = self.where(eeg).info().set_montage(places, match_case=False, verbose="error")
                table = self.table.copy()
                table.loc[eeg, _PLACE] = Sensors.of(info).table[_PLACE]
                return Sensors(table)
        return self

    def info(self, rate: float = 1.0) -> mne.Info:
        info = mne.create_info(self.names.tolist(), rate, self.types.tolist())
        places = self.table[_PLACE].to_numpy(float)
        for channel, coil, place in zip(info["chs"], self.table["coil"], places, strict=True):
            channel["coil_type"], channel["loc"] = coil, place.copy()
        return info

    def adjacency(self) -> sparse.csr_array:
        """MNE's neighbours within each type. An intracranial electrode has none."""
        graph = np.zeros((len(self.table),) * 2, bool)
        on_scalp = ~np.isin(self.types, INTRACRANIAL)
        for kind in np.unique(self.types[on_scalp]):
            # Delaunay's triangles need four points.
            if (own := (self.types == kind) & self.placed).sum() >= 4:
                with mne.use_log_level("error"):
                    found, names = mne.channels.find_ch_adjacency(self.where(own).info(), kind)
                places = _squeezed(self.names).get_indexer(_squeezed(pd.Index(names)))
                known = places >= 0
                graph[np.ix_(places[known], places[known])] = found.toarray()[np.ix_(known, known)]
        np.fill_diagonal(graph, False)
        if len(alone := self.names[on_scalp & ~self.placed]):
            log.warning(
                "Channels %s have no position, so they are in no scalp map and their clusters "
                "span lags alone. Give them an _electrodes.tsv, or save them with a montage.",
                listed(alone),
            )
        return sparse.csr_array(graph)


def _squeezed(names: pd.Index) -> pd.Index:
    """MNE's templates spell `MEG 0113` without its space, and CTF's names without their ending."""
    return names.str.replace(r"(?<=^MEG) |(?<=^M[LRZ][A-Z]\d\d)-\d+$", "", regex=True)
