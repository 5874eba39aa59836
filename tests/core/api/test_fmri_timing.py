"""Timing and earlier filters through `analyse_fmri`, on simulated listeners."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from nilearn import signal
from scipy import stats

from compscore_core import DataError, FmriRun, Text, TimingError, analyse_fmri

RANDOM = np.random.default_rng(0)
OFFSETS = np.sort(RANDOM.uniform(15, 470, 900))
TEXT = Text(pd.DataFrame({"word": ["boat"] * 900}))
EVEN = 2.0 * np.arange(250)


def word_rate(times, late=0):
    lags = times[:, None] - OFFSETS - late
    response = (stats.gamma.pdf(lags, 6) - stats.gamma.pdf(lags, 16) / 6).sum(1, keepdims=True)
    return response + RANDOM.normal(0, 0.002, (len(times), 2))


def analysed(people, **options):
    return analyse_fmri(TEXT, people, ["word-rate"], controls="none", n_permutations=19, **options)


def test_a_common_offset_raises_an_error_whose_moves_mend_it(caplog):
    people = {name: [FmriRun(word_rate(EVEN, 7), OFFSETS, 2)] for name in "ab"}
    with pytest.raises(TimingError, match=r"`moves`.*start_time.*keep_timing=True") as raised:
        analysed(people)
    assert raised.value.quality["participant"].tolist() == ["a", "b"]
    mended = {
        name: [replace(run, start_time=run.start_time - raised.value.moves[name][0])]
        for name, (run,) in people.items()
    }
    assert analysed(mended).scores["r"].min() > 0.99
    assert "timing check failed" not in caplog.text
    assert analysed(people, keep_timing=True).scores["r"].max() < 0.9
    assert "timing check failed" in caplog.text


def test_volume_times_stand_in_for_a_tr():
    times = np.cumsum(RANDOM.uniform(1.5, 2.5, 250))
    run = FmriRun(word_rate(times + 1), OFFSETS, volume_times=times, start_time=1)
    assert analysed({"a": [run]}).scores["r"].min() > 0.999
    with pytest.raises(DataError, match="contradicts the RepetitionTime"):
        analysed({"a": [replace(run, tr=2)]})
    with pytest.raises(DataError, match="250 volume_times"):
        analysed({"a": [replace(run, volume_times=times[1:])]})


def test_a_stated_band_leaves_the_design_too():
    run = FmriRun(signal.butterworth(word_rate(EVEN), 0.5, 0.08, 0.01, order=2), OFFSETS, 2)
    assert analysed({"a": [run]}).scores["r"].max() < 0.98
    assert (
        analysed({"a": [replace(run, band=(0.01, 0.08), filter_order=2)]}).scores["r"].min() > 0.999
    )
    with pytest.raises(DataError, match=r"band=\(0.01, 0.08\)"):
        analysed({"a": [replace(run, band=0.08)]})
