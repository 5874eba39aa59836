"""Alice's real words, sound and fMRI (Brennan et al. 2016), from which fMRI's worlds are made."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from compscore_core import Text, analyse_fmri, regressor_table

from ..measuring import DATA
from ..texts import WORDS

TR = 2.0
CACHE = Path("~/.cache/compscore-benchmarks")
# The check of timing stops about one null study in 400. Those are analysed all the same.
analyse = partial(analyse_fmri, keep_timing=True)


@cache
def events() -> pd.DataFrame:
    table = pd.read_table(next(DATA.glob("alice/*_events.tsv")), keep_default_na=False)
    return table.assign(offset=table["onset"] + table["duration"])


@cache
def text() -> Text:
    return Text(events()[["word", "duration"]])


@cache
def columns(*requests: str) -> pd.DataFrame:
    """The z-scored values of real regressors."""
    table = regressor_table(text(), list(requests), cache=CACHE).astype(float)
    return ((table - table.mean()) / table.std(ddof=0)).fillna(0)


@cache
def sound() -> pd.DataFrame:
    """The story's intensity and pitch, ten times a second."""
    file = next(DATA.glob("alice-sound/*_stim.tsv.gz"))
    table = pd.read_table(file, header=None, names=["intensity", "f0"])
    return table.groupby(np.arange(len(table)) // 10 / 10 + 0.045).mean()


@cache
def _other_text() -> pd.DataFrame:
    names = ["logfreq", "top_down", "bottom_up", "left_corner"]
    return pd.read_csv(DATA / "little-prince" / WORDS)[names]


def unrelated(random: np.random.Generator, n_columns: int = 1) -> np.ndarray:
    """Real frequencies and node counts, of the wrong words: those of The Little Prince."""
    other, n_words = _other_text(), len(events())
    starts = random.integers(len(other) - n_words, size=n_columns)
    chosen = [other.iloc[start : start + n_words, random.integers(4)] for start in starts]
    return stats.zscore(np.column_stack(chosen))


@cache
def _recordings() -> np.ndarray:
    files = sorted(DATA.glob("alice/sub-*/*/*s.tsv"))
    return stats.zscore(np.array([pd.read_table(file).to_numpy() for file in files]), axis=1)


def times() -> np.ndarray:
    return TR * np.arange(_recordings().shape[1])


def background(random: np.random.Generator, n_people: int) -> np.ndarray:
    """Real recordings (people, volumes, regions) that follow no property of the words.

    Everyone's get the same random phases. That keeps their spectra, and all that the people and
    the regions share, so a chance fit is still shared by the whole group.
    """
    series = random.permutation(_recordings())[:n_people]
    spectra = np.fft.rfft(series, axis=1)
    phases = np.exp(2j * np.pi * random.random(spectra.shape[1]))
    return np.fft.irfft(spectra * phases[:, None], series.shape[1], axis=1)


def convolved(
    values: np.ndarray, at: np.ndarray, volumes: np.ndarray | None = None, peak: float = 6.0
) -> np.ndarray:
    """The haemodynamic response to ``values`` that come ``at`` these seconds."""
    grid = np.arange(0, 40, 0.02)
    shape = 1.2 * (stats.gamma.pdf(grid, peak) - stats.gamma.pdf(grid, 16) / 6)
    lags = (times() if volumes is None else volumes)[:, None] - at
    return np.interp(lags, grid, shape, 0, 0) @ values


def response(values: np.ndarray, peak: float = 6.0) -> np.ndarray:
    """The z-scored response to values of the words."""
    return stats.zscore(convolved(np.asarray(values), events()["offset"].to_numpy(), peak=peak))


@cache
def control_responses() -> np.ndarray:
    """(volumes, 5): those to word rate, frequency, length, duration and intensity."""
    words = columns("frequency", "word-length", "word-duration").to_numpy()
    loudness = convolved(stats.zscore(sound()["intensity"].to_numpy()), sound().index.to_numpy())
    return np.column_stack([response(np.c_[np.ones(len(words)), words]), stats.zscore(loudness)])


def with_controls(random: np.random.Generator, n_people: int) -> np.ndarray:
    """The `background`, with a response to every control that differs by person and region."""
    series = background(random, n_people)
    weights = random.uniform(0.1, 0.3, (5, series.shape[2])) * np.c_[[1.5, -1, 1, 1, 1]]
    return series + control_responses() @ (weights * random.uniform(0.5, 1.5, (n_people, 1, 1)))
