"""Simulated EEG of an excerpt from Alice, with its real word times, intensity and regressors."""

from dataclasses import dataclass
from functools import cache

import mne
import numpy as np
import pandas as pd
from scipy import signal, stats

from compscore_core import Text

from ..measuring import DATA
from . import alice

RATE, SECONDS = 64, 100
CHANNELS = ["Fz", "Cz", "Pz", "Oz"]
_LAGS = np.arange(4 * RATE) / RATE


def bump(peak: float, width: float, lags: np.ndarray = _LAGS) -> np.ndarray:
    return np.exp(-(((lags - peak) / width) ** 2) / 2)


def n400(lags: np.ndarray = _LAGS) -> np.ndarray:
    """Under 0.4% of it lies outside 0.2 to 0.6 s."""
    return -bump(0.4, 0.06, lags)


# The auditory response, of which under 0.1% lies outside 0 to 0.4 s.
P2 = bump(0.2, 0.05)


@cache
def _sound() -> pd.DataFrame:
    file = next(DATA.glob("alice-sound/*_stim.tsv.gz"))
    table = pd.read_table(file, header=None, names=["intensity", "f0"])
    return table.set_axis(np.arange(len(table)) / 100)


@dataclass(frozen=True)
class Excerpt:
    """`SECONDS` of the story, from ``start``. Its words leave a second free at each end."""

    start: float

    @classmethod
    def drawn(cls, random: np.random.Generator) -> "Excerpt":
        return cls(random.integers(int(alice.events()["onset"].max()) - SECONDS))

    @property
    def events(self) -> pd.DataFrame:
        events = alice.events()
        return events[events["onset"].between(self.start + 1, self.start + SECONDS - 2)]

    @property
    def text(self) -> Text:
        return Text(self.events[["word", "duration"]].reset_index(drop=True))

    @property
    def onsets(self) -> np.ndarray:
        return self.events["onset"].to_numpy() - self.start

    @property
    def sound(self) -> pd.DataFrame:
        table = _sound().loc[self.start :].iloc[: 100 * SECONDS]
        return table.set_axis(table.index - self.start)

    @property
    def intensity(self) -> np.ndarray:
        """Z-scored, at the `RATE`."""
        level = self.sound["intensity"].to_numpy()
        return stats.zscore(signal.resample_poly(level, RATE, 100, padtype="edge"))

    def values(self, request: str) -> np.ndarray:
        """A real regressor, z-scored over these words."""
        return stats.zscore(alice.columns(request).loc[self.events.index].to_numpy()).squeeze()

    def unrelated(self, random: np.random.Generator, n_columns: int) -> np.ndarray:
        """(columns, words): real values of another text's words."""
        return stats.zscore(alice.unrelated(random, n_columns)[self.events.index]).T


def response(
    onsets: np.ndarray, values: np.ndarray | float, shape: np.ndarray, n_samples: int = 0
) -> np.ndarray:
    """To each word, at its exact time and not at the nearest sample."""
    fine, n_samples = 8, n_samples or SECONDS * RATE
    at = np.round(onsets * RATE * fine).astype(int)
    impulses = np.bincount(at, values * np.ones(len(at)), n_samples * fine)
    shape = np.interp(np.arange(len(shape) * fine) / fine, np.arange(len(shape)), shape)
    return signal.oaconvolve(impulses, shape)[: n_samples * fine : fine]


def following(series: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The response to a signal, where ``shape`` is per second."""
    return signal.oaconvolve(series, shape / RATE)[: len(series)]


def noise(random: np.random.Generator, n_samples: int = SECONDS * RATE) -> np.ndarray:
    """(channels, samples) of 1/f noise, 5 µV in all, which neighbouring channels partly share."""
    spectra = np.fft.rfft(random.normal(size=(len(CHANNELS) + 1, n_samples)))
    series = np.fft.irfft(spectra / np.arange(spectra.shape[1]).clip(1) ** 0.5, n_samples)
    return 5 * stats.zscore(series[1:] + series[:-1], axis=1)


def noises(random: np.random.Generator, n_people: int) -> np.ndarray:
    """(people, channels, samples). A third is shared, like a response to something unknown."""
    return (np.array([noise(random) for _ in range(n_people)]) + noise(random) / 2**0.5) / 1.5**0.5


@cache
def _real() -> np.ndarray:
    """(people, channels, samples) in µV: two runs of 50 s each (Fuglsang et al. 2018)."""
    folders = sorted(DATA.glob("dtu-eeg/sub-*"))
    runs = (
        [mne.io.read_raw(f, verbose="error") for f in sorted(d.glob("eeg/*.fif"))] for d in folders
    )
    return 1e6 * np.array([np.hstack([raw.get_data(CHANNELS) for raw in two]) for two in runs])


def real_noises(random: np.random.Generator, n_people: int) -> np.ndarray:
    """Real EEG of people who heard another story, scaled to 3 µV, from a random sample on."""
    series = np.roll(random.permutation(_real())[:n_people], random.integers(SECONDS * RATE), 2)
    return 3 * series / series.std()


@cache
def _info() -> mne.Info:
    return mne.create_info(CHANNELS, RATE, "eeg").set_montage("biosemi64")


def raw(series: np.ndarray) -> mne.io.RawArray:
    return mne.io.RawArray(1e-6 * series, _info(), verbose="error")


def at(*channels: str) -> np.ndarray:
    """(channels, 1): 1 at these, and 0 at the others."""
    return np.isin(CHANNELS, channels)[:, None].astype(float)
