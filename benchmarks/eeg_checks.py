"""The M/EEG analysis on real EEG: its peers, a planted response, and the calibration of its tests.

python -m benchmarks.eeg_checks [--draws 200] [--rolls 199] [PART ...]

The recordings have an envelope and no words. So a word is put at each steep rise of the envelope,
which gives word rate a real response, and its values are simulated.
"""

import argparse
import logging
from dataclasses import replace
from functools import partial

import mne
import numpy as np
import pandas as pd
from scipy import signal

from bids_app import load_dataset
from compscore_core import Text, analyse_meeg
from compscore_core.columns import Model
from compscore_core.encoding.clusters import rotation_clusters
from compscore_core.encoding.estimates import Cohort, estimate
from compscore_core.encoding.permutation import ALPHA, Inference
from compscore_core.encoding.scores import fit_participant
from compscore_core.encoding.terms import Contrast, Terms
from compscore_core.encoding.variance import flip_test
from compscore_core.meeg.filtering import filtered
from compscore_core.meeg.recording import Electrophysiology, effect_scale
from compscore_core.meeg.responses import LIGHT, MARGIN
from compscore_core.meeg.rotation import LagRotation, Participant
from compscore_core.meeg.sampling import Sampling
from compscore_core.stimuli import Stimuli
from compscore_core.timeseries.run import Run, Stretch

from .measuring import DATA

PARTS = ("peers", "planted", "nulls", "intervals")
RATE, SAMPLING = 64, Sampling()
FILTER = (RATE, *SAMPLING.band)


def z(values):
    return (values - values.mean(0)) / values.std(0)


def smooth(random, shape, carried):
    """Noise in which each row keeps a share of the one before."""
    return z(signal.lfilter([1], [1, -carried], random.normal(size=shape), axis=0))


class Study:
    def __init__(self, data):
        self.arguments = load_dataset(data / "dtu-eeg")
        self.people = self.arguments["participants"]
        self.envelope = z(self.people["01"][0].signals["envelope"].to_numpy())
        self.samples = signal.find_peaks(np.gradient(self.envelope), 0.15, distance=12)[0]
        self.n_words, self.n_samples = len(self.samples), len(self.envelope)
        self.series = {
            n: [filtered(r.raw, SAMPLING) for r in own] for n, own in self.people.items()
        }
        self.sensors = self.series["01"][0][1]
        places = self.sensors.table[["loc0", "loc1", "loc2"]]
        self.around_pz = np.exp(-((places - places.loc["Pz"]) ** 2).sum(axis=1) / 0.005).to_numpy()

    def response(self, values):
        """(samples, channels) in µV: for each unit of a word's value, -1 at Pz after 0.4 s."""
        impulses = np.bincount(self.samples, values, self.n_samples)
        wave = -np.exp(-(((np.arange(RATE) / RATE - 0.4) / 0.06) ** 2) / 2)
        return np.outer(np.convolve(impulses, wave)[: self.n_samples], self.around_pz)

    def filtered_response(self):
        """(lags from 0, channels) what the filter leaves of the response to one word."""
        middle = self.n_words // 2
        alone = mne.filter.filter_data(self.response(np.eye(self.n_words)[middle]).T, *FILTER).T
        return alone[self.samples[middle] :][: SAMPLING.steps.stop]

    def recordings(self, planted):
        track = (Stretch(self.n_words, self.n_samples, 0, RATE),)
        events = np.arange(self.n_words), self.samples / RATE
        run = Run(*events, 1 / RATE, 0, self.n_samples, signals=track)
        added = mne.filter.filter_data(self.response(planted).T, *FILTER).T
        stimuli = Stimuli([slice(0, self.n_words)])
        return {
            name: Electrophysiology.of(
                [(run, y + added, s) for y, s in own], stimuli, SAMPLING, name
            )
            for name, own in self.series.items()
        }

    def table(self, **columns):
        """The engine's values. A column is of words or of samples, by its length."""
        parts = []
        for name, own in {
            "rate": np.ones(self.n_words),
            "envelope": self.envelope,
            **columns,
        }.items():
            part = pd.DataFrame(own).add_prefix(name)
            parts.append(part.set_axis(part.index + self.n_words * (len(part) != self.n_words)))
        return pd.concat(parts, axis=1).fillna(0.0)

    def rotation(self, recordings):
        people = [
            Participant([clean.run for clean in own.runs], partial(recordings.get, name))
            for name, own in recordings.items()
        ]
        stimuli, sensors = Stimuli([slice(0, self.n_words)]), self.sensors
        return LagRotation(
            people, None, stimuli, SAMPLING.steps, sensors.names, sensors.adjacency()
        )


def peers(study):
    import eelbrain
    from mtrf.model import TRF

    options = {"band": (1, 8), "lags": (-0.1, 0.5)}
    found = analyse_meeg(**study.arguments | options, regressors=["signal"])
    ours, scores = found.evoked["envelope"].copy().pick("FCz"), found.scores.set_index("location")
    print(
        f"At FCz, r is {scores.loc['FCz', 'r']:.3f} (p_fwe {scores.loc['FCz', 'p_fwe']:.3f}), "
        f"and the response peaks at {ours.get_peak(mode='pos')[1]:.3f} s, with its next trough at "
        f"{ours.get_peak(tmin=0.15, tmax=0.3, mode='neg')[1]:.3f} s."
    )
    place, times = study.sensors.names.get_loc("FCz"), ours.times
    series = [
        [filtered(run.raw, Sampling(**options))[0].astype(float) for run in own]
        for own in study.people.values()
    ]
    weights, x = [], [study.envelope[:, None]] * 2
    for own in series:
        peer, lags = TRF(), (times[0] - MARGIN / RATE, times[-1] + MARGIN / RATE)
        peer.train(x, [y - y.mean(0) for y in own], RATE, *lags, LIGHT * study.n_samples / RATE)
        weights.append(peer.weights[0, MARGIN:-MARGIN] / RATE)
    every = 1e6 * found.evoked["envelope"].data.T
    worst = np.abs(np.mean(weights, 0) - every).max() / np.abs(every).max()
    print(f"mTRFpy's weights differ by at most {worst:.1e} of the largest.")
    time = eelbrain.UTS(0, 1 / RATE, study.n_samples)
    x = eelbrain.NDVar(study.envelope, time)
    boosted = []
    for own in series:
        y = eelbrain.NDVar(np.mean(own, 0)[:, place], time)
        fit = eelbrain.boosting(y, x, times[0], times[-1] + 1 / RATE, basis=0.1, partitions=5)
        boosted.append(fit.h_scaled.sub(time=(times[0], times[-1] + 1 / RATE)).x)
    mean = np.mean(boosted, 0)
    print(
        f"Eelbrain's boosting peaks at {times[mean.argmax()]:.3f} s there, and correlates "
        f"{np.corrcoef(mean, ours.data[0])[0, 1]:.2f} with it."
    )


def planted(study, size=0.5):
    """The real recordings with a response added, beside a column that has none."""
    real, idle = z(np.random.default_rng(0).normal(size=(study.n_words, 2))).T
    added = 1e-6 * study.response(size * real).T
    people = {
        name: [
            replace(
                run,
                raw=mne.io.RawArray(run.raw.get_data() + added, run.raw.info),
                onsets=study.samples / RATE,
            )
            for run in own
        ]
        for name, own in study.people.items()
    }
    text, regressors = Text(["word"] * study.n_words), {"real": real, "idle": idle}
    found = analyse_meeg(text, people, regressors, baseline=["signal"])
    rows = found.effects.query("model == 'real' and location == 'Pz'")
    left = size * study.filtered_response().min()
    print(f"{study.n_words} words. -{size} µV are planted at Pz, and the filter leaves {left:.2f}:")
    print(rows.loc[[rows["effect"].idxmin()]].to_string(index=False))
    print(found.clusters.groupby("model").head(1).drop(columns="channels").to_string(index=False))
    print(found.scores.groupby("model")["p_fwe"].min().to_string())


def nulls(study, draws, rolls):
    """Count the draws in which any channel, and any cluster, passes."""
    n, t, random = study.n_words, study.n_samples, np.random.default_rng(0)
    known, spectrum = z(random.normal(size=n)), np.fft.rfft(study.envelope)
    loudness = z(np.convolve(study.envelope, np.ones(12))[11:][study.samples])

    def scrambled():
        return z(np.fft.irfft(spectrum * np.exp(2j * np.pi * random.random(len(spectrum)))))

    both = ("rate0", "envelope0")
    cases = {
        "words: white noise": (("rate0",), lambda: smooth(random, n, 0)),
        "words: autocorrelated": (both, lambda: smooth(random, n, 0.9)),
        "words: heavy tails": (both, lambda: z(random.lognormal(0, 1.5, n))),
        "words: 12 columns": (both, lambda: smooth(random, (n, 12), 0.5)),
        "words: like the baseline's planted column": (
            (*both, "known0"),
            lambda: z(known + smooth(random, n, 0.5)),
        ),
        "words: like the baseline's envelope": (both, lambda: z(loudness + smooth(random, n, 0))),
        "signal: the envelope's spectrum": ((), scrambled),
        "signal: slow noise": ((), lambda: smooth(random, t, 0.98)),
        "signal: like the baseline's envelope": (
            ("envelope0",),
            lambda: z(np.roll(study.envelope, 3) + scrambled()),
        ),
    }
    null = study.rotation(study.recordings(known))
    for name, (baseline, draw) in cases.items():
        passed = np.zeros(2, int)
        for seed in range(draws):
            null.values = study.table(known=known, tested=draw())
            model = Model("tested", tuple(null.values.filter(like="tested")))
            inference = Inference(rolls, random_seed=seed)
            (found,) = null.distributions([Contrast(model, Terms(baseline))], inference)
            clusters = rotation_clusters(found.excursions, null.adjacency, 1)
            passed += [found.p_fwe.min() <= ALPHA, any(own.p <= ALPHA for own in clusters)]
        print(f"{name}: channels {passed[0]}, clusters {passed[1]} of {draws}", flush=True)


def intervals(study, draws, rolls):
    """Two columns are planted with equal strength, so neither predicts better."""
    random, covered, different = np.random.default_rng(0), [], 0
    models = [Model(name, (name,)) for name in ("a0", "b0")]
    contrasts = Contrast.over(baseline := Terms(("rate0",)), models)
    truth = 0.5 * study.filtered_response()
    for seed in range(draws):
        a, b = smooth(random, (study.n_words, 2), 0.5).T
        recordings, values = study.recordings(0.5 * (a + b)), study.table(a=a, b=b)
        fits = {name: fit_participant(own, values, contrasts) for name, own in recordings.items()}
        loaders = {name: partial(recordings.get, name) for name in recordings}
        scale, pair = effect_scale(SAMPLING, study.sensors), tuple(contrasts)
        found = estimate(
            Cohort(fits, loaders, None, values, baseline, models, [], scale), (), [pair]
        )
        difference = found.gains[pair[0]].minus_paired(
            found.gains[pair[1]], found.differences[pair]
        )
        (test,) = flip_test([difference], Inference(rolls, random_seed=seed), None)
        different += test.p_fwe.min() <= ALPHA
        low, high = (own[0, -SAMPLING.steps[0] : -1] for own in found.effects[models[0]].interval())
        inside = (low <= truth) & (truth <= high)
        covered.append([inside.mean(), inside[round(0.4 * RATE), study.around_pz.argmax()]])
    everywhere, at_peak = np.mean(covered, 0)
    print(f"equal columns called different in any channel: {different} of {draws}")
    print(f"effects' intervals cover {everywhere:.1%}, and {at_peak:.1%} at the planted peak")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.eeg_checks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--rolls", type=int, default=199)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    logging.getLogger("compscore").setLevel(logging.ERROR)
    mne.set_log_level("error")
    study = Study(DATA)
    for part in given.parts or PARTS:
        sizes = (given.draws, given.rolls) if part in ("nulls", "intervals") else ()
        globals()[part](study, *sizes)


if __name__ == "__main__":
    main()
