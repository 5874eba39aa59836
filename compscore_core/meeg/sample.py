"""The participants of one task together: their channels, noise ceilings and stimulus null."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import fft

from ..errors import DataError, UsageError, listed
from ..progress import track
from ..stimuli import Stimuli
from ..timeseries.alignment import Alignment
from ..timeseries.cleaning import CleanRun
from ..timeseries.hearings import hearings
from ..timeseries.pooling import noise_ceilings, pool_runs
from ..timeseries.quality import quality_table
from ..timeseries.rotation import Listener
from ..timeseries.run import Run
from ..timeseries.synchrony import Synchrony, synchrony
from .hearings import cut_to_words, has_marks, heard
from .recording import Electrophysiology
from .rotation import LagRotation, OwnRotations, Participant
from .sampling import Sampling
from .sensors import Sensors

log = logging.getLogger("compscore")

# Timing is judged as for fMRI, with time slowed by this factor. So a lag is sought within 0.75 s,
# and one of up to 0.05 s is put down to the person.
_FASTER = 40
# Neighbouring channels say much the same of timing, so it is judged on at most so many.
_MOST_TIMED = 32
# Two tracks whose signals correlate this much at some shift are of one stimulus.
_NEAR_COPY, _MOST_COMPARED = 0.7, 40


class Sample:
    """``sensors`` are everyone's, and ``own`` each person's under the names that they have there.

    People share a channel by its name, except for intracranial electrodes, which are ``apart``.
    """

    def __init__(
        self,
        people: Mapping[str, Participant],
        own: Mapping[str, Sensors],
        stimuli: Stimuli,
        sampling: Sampling,
    ) -> None:
        self.people, self.stimuli, self.sampling = people, stimuli, sampling
        self.apart = any(sensors.is_intracranial for sensors in own.values())
        self.own = {name: s.of_person(name) if self.apart else s for name, s in own.items()}
        self.sensors = Sensors.union(list(self.own.values()), "the group").on_a_cap()
        self.locations = self.sensors.names
        is_shared = len(self.locations) < sum(len(sensors.names) for sensors in own.values())
        if len(own) > 1 and not (self.apart or is_shared):
            raise DataError(
                f"Participants {listed(own)} have no channel name in common, so there is no "
                "group to test. Name the channels alike, or type electrodes as ECoG, sEEG or DBS."
            )

    @property
    def recordings(self) -> dict[str, Callable[[], Electrophysiology]]:
        """A call that loads each person's, among the group's locations."""
        return {name: partial(self._recording, name) for name in self.people}

    @property
    def n_averaged(self) -> int:
        """How many people a channel's mean is over."""
        return 1 if self.apart else len(self.people)

    def check_traits(self, names: Collection[str]) -> None:
        if self.apart and len(names):
            raise UsageError(
                f"Each person has their own electrodes, so {listed(names)} cannot be tested "
                "between people at any of them. Leave between out."
            )

    def null(self, values: pd.DataFrame) -> LagRotation | OwnRotations:
        _warn_of_near_copies(self, values)
        steps = self.sampling.steps
        if not self.apart:
            everyone = [replace(self.people[n], load=load) for n, load in self.recordings.items()]
            graph = self.sensors.adjacency()
            return LagRotation(
                everyone, values, self.stimuli, steps, self.locations, graph, self._ceilings()
            )
        rotations = {}
        for name, own in self.own.items():
            person = replace(self.people[name], load=partial(self._recording, name, own.names))
            rotations[name] = LagRotation(
                [person], values, self.stimuli, steps, own.names, own.adjacency()
            )
        return OwnRotations(rotations)

    def quality(self) -> pd.DataFrame:
        """The table of quality. A run is out of step if a stimulus in it is."""
        slowed = {
            name: Listener([*map(self._slowed, own.runs)], partial(self._slowed_runs, own))
            for name, own in self._listeners.items()
        }
        found = synchrony(slowed) if slowed else {}
        rows = {}
        for name, person in self.people.items():
            recording = self._recording(name, self.own[name].names if self.apart else None)
            missing = len(recording.locations) - int(recording.present.any(0).sum())
            own = found.get(name, Synchrony(np.nan, np.nan, [], False, 0))
            delays = [0.0] * len(person.runs)
            for (number, _), delay in zip(
                self._shared.get(name, {}).values(), own.delays, strict=True
            ):
                delays[number] = round(delay / _FASTER, 3) or delays[number]
            rows[name] = replace(own, lag=own.lag / _FASTER, delays=delays, n_missing=missing)
        table = quality_table(rows, dict.fromkeys(rows, np.nan))
        return table.assign(note="Has electrodes of their own.") if self.apart else table

    @cached_property
    def _shared(self) -> dict[str, dict[int, tuple[int, Run]]]:
        """Those of each person's hearings that someone else had at the same pace.

        Each is under its place among the person's hearings, and comes with its run's number.
        """
        every = {
            name: [
                (number, cut_to_words(hearing)[0])
                for number, run in enumerate(person.runs)
                for _, hearing in hearings(run, self.stimuli)
                if not (self.apart or run.is_read)
            ]
            for name, person in self.people.items()
        }
        alignment, who = (
            Alignment(run for own in every.values() for _, run in own),
            defaultdict(set),
        )
        for name, own in every.items():
            for _, run in own:
                who[alignment.place(run).timeline].add(name)
        shared = {
            name: {
                k: one
                for k, one in enumerate(own)
                if who[alignment.place(one[1]).timeline] - {name}
            }
            for name, own in every.items()
        }
        return {name: own for name, own in shared.items() if own}

    @cached_property
    def _listeners(self) -> dict[str, Listener]:
        return {
            name: Listener([run for _, run in own.values()], partial(self._heard, name, list(own)))
            for name, own in self._shared.items()
        }

    @cached_property
    def _alignment(self) -> Alignment:
        return Alignment(run for person in self._listeners.values() for run in person.runs)

    def _slowed(self, run: Run) -> Run:
        """The run at the pace of fMRI, with one word that puts it in its place on its timeline."""
        place, tr = self._alignment.place(run), run.tr * _FASTER
        return Run(np.array([place.timeline]), np.zeros(1), tr, place.first_row * tr, run.n_volumes)

    def _slowed_runs(self, person: Listener) -> list[CleanRun]:
        step = -(-len(self.locations) // _MOST_TIMED)
        return [
            replace(clean, run=self._slowed(clean.run), series=clean.series[:, ::step])
            for clean in person.load()
        ]

    def _recording(self, name: str, locations: pd.Index | None = None) -> Electrophysiology:
        among = self.locations if locations is None else locations
        return self.people[name].load().among(self.own[name], among)

    def _heard(self, name: str, chosen: Sequence[int]) -> list[CleanRun]:
        recording = self._recording(name)
        every = heard(recording.runs, self.stimuli)
        if recording.sensors.names.equals(self.locations):
            return [every[k] for k in chosen]
        runs = []
        for k in chosen:
            series = np.full((len(every[k].series), len(self.locations)), np.nan, np.float32)
            series[:, recording.places] = every[k].series
            runs.append(replace(every[k], series=series))
        return runs

    def _ceilings(self) -> tuple[np.ndarray, np.ndarray] | None:
        if not (listeners := list(self._listeners.values())):
            if len(self.people) > 1:
                log.warning("No two people met the same stimulus at the same pace, so no ceilings.")
            return None
        runs = (run for person in track(listeners, "Pooling") for run in person.load())
        pools = pool_runs(runs, self._alignment)
        each = (person.load() for person in track(listeners, "Noise ceilings"))
        return noise_ceilings(each, pools, self._alignment)


def _warn_of_near_copies(sample: Sample, values: pd.DataFrame) -> None:
    """Without words, only equal files are known to be one stimulus."""
    runs = [run for person in sample.people.values() for run in person.runs]
    tracks = {min(run.signals) for run in runs if has_marks(run)}
    rows = sorted({(track.first_row, track.n_samples) for track in tracks})[:_MOST_COMPARED]
    if len(rows) < 2:
        return
    length = fft.next_fast_len(2 * max(size for _, size in rows))
    spectra = []
    for first, size in rows:
        own = values.iloc[first : first + size, :4].to_numpy(np.float32)
        own = np.diff(own, axis=0)
        spectra.append(fft.rfft(own / (np.linalg.norm(own) or 1), length, axis=0))
    alike = (fft.irfft((a * b.conj()).sum(1)).max() for a, b in combinations(spectra, 2))
    if any(peak > _NEAR_COPY for peak in alike):
        log.warning(
            "Some runs have nearly the same signals, in files that differ. They are rolled and "
            "held out apart, so p_fwe and the scores can be too optimistic. Give the runs of one "
            "stimulus the same file, each with its own start time."
        )
