"""Where the clock of an annotation starts, in simulated fMRI and EEG."""

import re
import shlex

import mne
import numpy as np
import pandas as pd
import pytest

from bids_app.words.pairing.sections import _cover_in_order

WORDS = pd.DataFrame({"onset": np.arange(2.0, 70, 0.7).round(1), "duration": 0.3, "word": "a"})


@pytest.fixture
def dry_run(request, tmp_path, app):
    """Write a run of 200 s with some events, and list what it heard."""
    root, kind = tmp_path / "bids", getattr(request, "param", "func")
    (folder := root / "sub-01" / kind).mkdir(parents=True)
    (root / "dataset_description.json").write_text('{"Name": "simulated", "BIDSVersion": "1.9.0"}')
    WORDS.to_csv(root / "tale.tsv", sep="\t", index=False)
    if kind == "func":
        (folder / "sub-01_task-x_seg-a_timeseries.tsv").write_text("A\n" + "1\n2\n" * 50)
        (root / "task-x_timeseries.json").write_text('{"RepetitionTime": 2}')
    else:
        raw = mne.io.RawArray(np.ones((1, 12_800)), mne.create_info(["Cz"], 64, "eeg"), verbose=0)
        raw.save(folder / "sub-01_task-x_eeg.fif", verbose=0)

    def run(events, *options, status=0):
        rows = ["onset,duration,trial_type,value,stim_file", *events]
        (folder / "sub-01_task-x_events.tsv").write_text("\n".join(rows).replace(",", "\t"))
        options = ("--annotations", "tale.tsv", "--regressor", "word-rate", "--dry-run", *options)
        return app(root, tmp_path / "out", "participant", *options, status=status)

    return run


def first_word(ran):
    return float(re.search(r"words from (\S+) s", ran.out)[1])


@pytest.mark.parametrize(
    "events",
    [
        ["6.5,0,Beg,1", "76.5,0,End,2"],
        ["0,0,New Segment/", "1,2,BAD blink", "6.5,0,Stimulus/S  1,1"],
        ["6.5,0,n/a,17"],
        ["6.5,0,Response/R  1"],
        ["0,0,countdown", "6.5,0,countdown_end"],
        ["6.5,70,n/a,n/a,story.wav"],
        ["6.5,70,n/a,n/a,tale.wav", "0,80,n/a,n/a,noise.wav"],
        ["6.5,70,n/a,n/a,story.txt", "0,6,n/a,n/a,cross.png"],
        ["6.5,70,n/a,n/a,page.png"],
        ["0,6,n/a,n/a,cross.png", "6.5,70,n/a,n/a,page.png"],
        ["0,80,n/a,n/a,cross.png", "6.5,0,story"],
        ["0,0.5,n/a,n/a,beep.wav", "6.5,0,story"],
    ],
    ids=lambda events: events[-1],
)
def test_a_late_start_is_refused_and_the_advice_times_the_words(dry_run, events):
    message = dry_run(events, status=65).err
    assert "at 6.5 s" in message
    advice = re.search(r"such an event, .*?(--.*?)\. If", message)[1]
    assert first_word(dry_run(events, *shlex.split(advice))) == 8.5


@pytest.mark.parametrize("dry_run", ["func", "eeg"], indirect=True)
def test_an_offset_states_the_clock_even_if_it_is_zero(dry_run, tmp_path):
    events = ["6.5,0,Beg,1"]
    assert "--start-event Beg" in dry_run(events, status=65).err
    assert first_word(dry_run(events, "--stimulus-offset", 0)) == 2
    assert first_word(dry_run(events, "--start-event", "1.0", "--stimulus-offset", -0.5)) == 8
    (tmp_path / "bids/map.tsv").write_text("subject\toffset\n01\t6.5\n")
    assert first_word(dry_run(events, "--run-map", "map.tsv")) == 8.5
    (tmp_path / "bids/map.tsv").write_text("subject\toffset\n02\t6.5\n")
    assert "clock is unknown" in dry_run(events, "--run-map", "map.tsv", status=65).err


@pytest.mark.parametrize(
    "events",
    [
        [],
        ["0,0,Beg,1", "70,0,End,2", "20,0,response", "30,1,BAD_muscle", "190,0,question"],
        ["0,70,n/a,n/a,story.wav", "20,0,probe", "75,3,n/a,n/a,question.wav"],
        [f"{onset},0.3,word" for onset in WORDS["onset"]],
    ],
    ids=["no rows", "other events", "the story's sound", "a row for each word"],
)
def test_events_that_start_nothing_late_need_no_option(dry_run, events):
    assert first_word(dry_run(events)) == 2


def test_a_start_event_must_say_when_each_section_starts(dry_run, tmp_path):
    twice = ["6.5,0,Beg,1", "100,0,Beg,2"]
    assert "Its events are Beg, 1, 2" in dry_run(twice, "--start-event", "Go", status=65).err
    assert "names 2 events" in dry_run(twice, "--start-event", "Beg", status=65).err
    assert first_word(dry_run(twice, "--start-event", "2")) == 102
    assert "Use one" in dry_run(twice, "--start-event", "1", "--offset-from-events", status=64).err
    parts = pd.concat([WORDS.assign(section=1), WORDS.assign(section=2, word="b")])
    parts.to_csv(tmp_path / "bids/tale.tsv", sep="\t", index=False)
    assert "196 words from 8.50 s to 170 s" in dry_run(twice, "--start-event", "Beg").out
    dry_run(["6.5,0,Beg", "7,0,Beg"], "--start-event", "Beg", status=65)


def test_events_that_cannot_be_read_leave_the_clock_unknown(dry_run):
    assert "--stimulus-offset" in dry_run(["soon,0,Beg"], status=65).err
    assert first_word(dry_run(["soon,0,Beg"], "--stimulus-offset", 3)) == 5


@pytest.mark.parametrize(
    ("runs", "fits"),
    [
        ([44, 75, 108], True),
        ([340, 73, 105], True),
        ([44, 65, 300], False),
        ([130, 100, 160], False),
    ],
    ids=["one long", "first long", "one too short", "swapped"],
)
def test_runs_may_outlast_their_sections_by_any_time(runs, fits):
    assert _cover_in_order(runs, [40, 70, 100], 2) == fits
