"""Rotation for M/EEG: is a regressor's response larger than those of its rolled copies?

Each participant's baseline is fitted at every lag and taken out. What is left is summed over the
group, one participant at a time and each with their own word times:

- For a column of words, the sum is each word's epoch. A roll pairs it with another word's value.
- For a signal or word rate, it is the cross-correlation on a ring. A roll turns the ring.

The columns are first made orthogonal to the baseline's, so that a rolled copy is no larger than
what the baseline leaves of the real one.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft, sparse, special

from ..encoding.group import NullDistribution
from ..encoding.permutation import ALPHA, Inference, check_memory
from ..encoding.terms import Contrast, Terms
from ..progress import track
from ..stimuli import Stimuli
from ..threads import Spread, in_threads
from ..timeseries.alignment import Alignment
from ..timeseries.hearings import hearings
from ..timeseries.run import Run
from .hearings import has_marks, samples_of, stimulus_series
from .recording import Electrophysiology
from .responses import LIGHT

log = logging.getLogger("compscore")

_COLUMNS_AT_ONCE = 512


@dataclass(frozen=True)
class Participant:
    """Someone's ``runs``, and a call that loads their recording, so that one is held at a time."""

    runs: Sequence[Run]
    load: Callable[[], Electrophysiology]


class LagRotation:
    """The `StimulusNull` of participants who share their channels. Its layers are the lags."""

    def __init__(
        self,
        participants: Sequence[Participant],
        values: pd.DataFrame,
        stimuli: Stimuli,
        steps: range,
        locations: pd.Index,
        adjacency: sparse.csr_array | None,
        ceilings: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.participants, self.values, self.stimuli = participants, values, stimuli
        self.locations, self.adjacency = locations, adjacency
        self.ceilings = ceilings or (np.full(len(locations), np.nan),) * 2
        self.steps = np.array(steps)
        self.n_words = 0 if has_marks(participants[0].runs[0]) else stimuli[-1].stop
        self._epochs: dict[Terms, tuple[np.ndarray, np.ndarray]] = {}

    def distributions(
        self, contrasts: Sequence[Contrast], inference: Inference, spread: Spread = in_threads
    ) -> Iterator[NullDistribution]:
        for contrast in contrasts:
            yield null_distribution(contrast.name, *self.statistics(contrast, inference), inference)

    def statistics(self, contrast: Contrast, inference: Inference) -> tuple[np.ndarray, np.ndarray]:
        """Each roll's z at each channel (rolls, channels), and by lag (rolls, lags, channels).

        The first roll is the identity. By lag, z is signed for one column, and else at least 0.
        """
        terms, columns = contrast.reference.without(contrast.model), list(contrast.model.columns)
        size = len(self.steps) * len(self.locations)
        check_memory(inference.n_permutations, 16 * size * len(columns))
        shares = self.stimuli.draw_rolls(inference.n_permutations, inference.random_seed)
        values = self.values[columns].to_numpy(float)
        own = _orthogonal(values, self.values[list(terms.columns)].to_numpy(float))
        rolls = self._in_time if self._rolls_in_time(values) else self._along_words
        fit, by_lag, tested = rolls(own, terms, shares)
        by_lag = _standardised(by_lag)
        z = np.where(tested, _standardised(np.sqrt(fit)), np.nan)
        return z, by_lag if len(columns) == 1 else by_lag.clip(0)

    def _rolls_in_time(self, values: np.ndarray) -> bool:
        """Rolling along the words would leave a signal, or a constant, as it was."""
        valued = [part[part.any(1)] for part in (values[span] for span in self.stimuli)]
        return bool(values[self.n_words :].any()) or all((v == v[:1]).all() for v in valued)

    def _residuals(self, terms: Terms) -> Iterator[tuple[Run, np.ndarray]]:
        """Each run, with what the baseline leaves of it (samples, locations), or 0 if nothing."""
        for person in track(self.participants, "Rotating"):
            recording = person.load()
            (own,) = recording.regressions(self.values[list(terms.columns)])
            left = own.unexplained(terms.columns)
            for number, clean in enumerate(recording.runs):
                rows = np.zeros((len(clean.kept), left.shape[1]), np.float32)
                rows[clean.kept] = left[slice(*own.runs.searchsorted([number, number + 1]))]
                if not np.array_equal(own.locations, np.arange(len(self.locations))):
                    rows, narrow = np.zeros((len(rows), len(self.locations)), np.float32), rows
                    rows[:, own.locations] = narrow
                yield clean.run, rows

    def _word_epochs(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        """The sum over everyone (words, lags × locations), and which locations anyone has."""
        if terms not in self._epochs:
            self._epochs = {}  # They are large, and models with one baseline come in a row.
            epochs = np.zeros((self.n_words, len(self.steps), len(self.locations)), np.float32)
            for run, left in self._residuals(terms):
                padded = np.vstack([left, np.zeros_like(left[:1])])
                at = samples_of(run, run.offsets)[:, None] + self.steps
                at[(at < 0) | (at >= len(left))] = -1
                for word, samples in zip(run.words, at, strict=True):
                    epochs[word] += padded[samples]
            present = np.asarray(epochs.any((0, 1)))
            self._epochs[terms] = epochs.reshape(self.n_words, -1), present
        return self._epochs[terms]

    def _along_words(
        self, values: np.ndarray, terms: Terms, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With the columns whitened, the R² that they add is in proportion to Σ (XᵀY)²."""
        epochs, tested = self._word_epochs(terms)
        words = values[: self.n_words]
        white = (words @ _whitening(words.T @ words, 0)).astype(np.float32)
        by_lag = []
        step = max(1, _COLUMNS_AT_ONCE // white.shape[1])
        for batch in np.split(shares, range(step, len(shares), step)):
            rolled = white[self.stimuli.rolled_rows(batch).T].swapaxes(1, 2)
            products = rolled.reshape(-1, self.n_words) @ epochs
            by_lag.append(_over_columns(products.reshape(*rolled.shape[:2], len(self.steps), -1)))
        sizes = np.concatenate(by_lag)
        return np.square(sizes).sum(1), sizes, tested

    def _in_time(
        self, values: np.ndarray, terms: Terms, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On a ring, every roll has the same Gram matrix G, and adds (XᵀY)ᵀ G⁻¹ XᵀY."""
        n_columns, n_lags = values.shape[1], len(self.steps)
        products = np.zeros((n_columns, len(shares), n_lags, len(self.locations)), np.float32)
        gram = np.zeros((n_lags, n_lags, n_columns, n_columns))
        every = (run for person in self.participants for run in person.runs)
        alignment = Alignment(own for run in every for _, own in hearings(run, self.stimuli))
        for run, left in self._residuals(terms):
            for stimulus, hearing in hearings(run, self.stimuli):
                x, y = _ring(hearing, left, values, alignment)
                of_x, of_y = fft.rfft(x, axis=0), fft.rfft(y, axis=0)
                at = ((shares[:, stimulus] * len(x)).astype(int)[:, None] + self.steps) % len(x)
                for total, own in zip(products, of_x.T.conj(), strict=True):
                    total += fft.irfft(own[:, None] * of_y, len(x), axis=0)[at]
                among = fft.irfft(of_x.conj()[:, :, None] * of_x[:, None], len(x), axis=0)
                gram += among[(self.steps[:, None] - self.steps) % len(x)]
        whitening = _whitening(gram.transpose(2, 0, 3, 1).reshape(n_columns * n_lags, -1), LIGHT)
        whitening, fit, by_lag = whitening.astype(np.float32), [], []
        for product in products.swapaxes(0, 1):
            white = whitening.T @ product.reshape(len(whitening), -1)
            fit.append(np.square(white).sum(0))
            by_lag.append(_over_columns((whitening @ white).reshape(1, *product.shape)))
        return np.array(fit), np.concatenate(by_lag), np.asarray(products.any((0, 1, 2)))


@dataclass(frozen=True)
class _OwnTests(NullDistribution):
    """``own_p`` is corrected over each person's electrodes, and the rest over everyone's."""

    own_p: np.ndarray | None = None

    @property
    def p_fwe(self) -> np.ndarray:
        assert self.own_p is not None
        return self.own_p


class OwnRotations:
    """The `StimulusNull` of electrodes that differ between people: a rotation for each person.

    All get the same rolls. Their locations follow one another, in the order of ``rotations``.
    """

    def __init__(self, rotations: Mapping[str, LagRotation]) -> None:
        self.rotations = rotations
        self.locations = pd.Index(np.concatenate([own.locations for own in rotations.values()]))
        self.adjacency = sparse.csr_array(
            sparse.block_diag([own.adjacency for own in rotations.values()])
        )
        self.ceilings = (np.full(len(self.locations), np.nan),) * 2

    def distributions(
        self, contrasts: Sequence[Contrast], inference: Inference, spread: Spread = in_threads
    ) -> Iterator[NullDistribution]:
        for contrast in contrasts:
            # A copy holds the person's epochs, so they are gone when the next is loaded.
            each = [copy(own).statistics(contrast, inference) for own in self.rotations.values()]
            own_p = [NullDistribution(z[0], _maxima(z), 0).p_fwe for z, _ in each]
            z, by_lag = (np.concatenate(parts, axis=-1) for parts in zip(*each, strict=True))
            found = null_distribution(contrast.name, z, by_lag, inference)
            yield _OwnTests(**vars(found), own_p=np.concatenate(own_p))


def null_distribution(
    name: str, z: np.ndarray, by_lag: np.ndarray, inference: Inference
) -> NullDistribution:
    """After the last lag comes one that is empty, so no cluster runs on into the next model's."""
    same = np.isclose(z, z[0], atol=1e-3, equal_nan=True).all(1)
    if (least_p := float(same.mean())) > ALPHA:
        log.warning(
            "p_fwe cannot reach 0.05 for %s: the least possible is %.3g. Too few rolls change its "
            "fit, or it adds nothing to the baseline's columns.",
            *(name, least_p),
        )
    passed = np.where(np.abs(by_lag) > -special.ndtri(inference.cluster_p), by_lag, 0)
    excursions = sparse.csr_array(passed.reshape(len(z), -1))
    excursions.resize(len(z), excursions.shape[1] + z.shape[1])
    return NullDistribution(z[0].astype(float), _maxima(z), least_p, excursions)


def _maxima(z: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(z[1:], axis=1)


def _ring(
    hearing: Run, left: np.ndarray, values: np.ndarray, alignment: Alignment
) -> tuple[np.ndarray, np.ndarray]:
    """The centred columns and the response, from a stimulus's first word to its last.

    All who heard it at one pace get the ring of the fullest hearing. A roll then moves everyone by
    the same time, and keeps the chance fits that they share.
    """
    place = alignment.place(hearing)
    timeline = alignment.timelines[place.timeline]
    words = samples_of(timeline, timeline.offsets)
    first, length = int(words.min()), fft.next_fast_len(int(np.ptp(words)) + 1)
    x = stimulus_series(place.run, values, first, first + length).T
    y, own = np.zeros((length, left.shape[1]), np.float32), first - place.first_row
    inside = np.arange(max(0, -own), min(length, len(left) - own))
    y[inside] = left[own + inside]
    return (x - x.mean(0)).astype(np.float32), y


def _orthogonal(values: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """What the baseline's columns leave of each column, with a sum of squares of 1, or else 0."""
    weights = np.linalg.lstsq(baseline.T @ baseline, baseline.T @ values, 1e-10)[0]
    rest = values - baseline @ weights
    size = np.linalg.norm(rest, axis=0)
    return rest / np.where(size > 1e-4 * np.linalg.norm(values, axis=0), size, np.inf)


def _whitening(gram: np.ndarray, penalty: float) -> np.ndarray:
    """(G + α)^(-1/2), with α that share of the mean eigenvalue. Empty directions get 0."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-8 * values.max()
    root = np.sqrt(np.where(kept, values + penalty * values.mean(), np.inf))
    return (vectors / root) @ vectors.T


def _over_columns(weights: np.ndarray) -> np.ndarray:
    """From (rolls, columns, lags, locations): one column as it is, or the norm of several."""
    if weights.shape[1] == 1:
        return weights[:, 0]
    return np.sqrt(np.einsum("rclv,rclv->rlv", weights, weights))


def _standardised(values: np.ndarray) -> np.ndarray:
    """Over the rolls. A value that no roll changes gets 0."""
    mean, deviation = values.mean(0, np.float64), values.std(0, np.float64)
    deviation = np.where(deviation > 1e-5 * np.abs(mean), deviation, np.inf)
    return (values - mean.astype(np.float32)) / deviation.astype(np.float32)
