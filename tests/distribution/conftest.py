import json
import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest

N_VOLUMES, TR = 100, 2.0
VOCABULARY = "the a keeper climbed lighthouse stairs before dawn she saw boat audio".split()  # noqa: SIM905


def _table(path, columns):
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False)


def _parcel(stem, rng, words):
    series = {name: rng.normal(100, 1, N_VOLUMES) for name in ("temporal", "frontal")}
    _table(f"{stem}_seg-two_timeseries.tsv", series)


def _surface(stem, rng, words):
    for side in "LR":
        volumes = rng.normal(100, 1, (N_VOLUMES, 10242)).astype(np.float32)
        arrays = [nibabel.gifti.GiftiDataArray(v, encoding="B64BIN") for v in volumes]
        image = nibabel.GiftiImage(darrays=arrays)
        image.to_filename(f"{stem}_hemi-{side}_space-fsaverage5_bold.func.gii")


def _volume(stem, rng, words):
    affine = nibabel.affines.from_matvec(4 * np.eye(3), [-64, -40, -12])
    image = nibabel.Nifti1Image(rng.normal(100, 1, (6, 6, 6, N_VOLUMES)).astype("f4"), affine)
    image.header.set_zooms((4, 4, 4, TR))
    image.to_filename(f"{stem}_space-MNI152NLin2009cAsym_desc-preproc_bold.nii.gz")


def _gaze(stem, rng, words):
    times = {name: rng.integers(100, 400, len(words)) for name in ("GD", "TRT")}
    _table(f"{stem}_desc-words_beh.tsv", words.assign(**times))


@pytest.fixture
def simulated(tmp_path):
    """Make a small simulated dataset of one kind of recording, which is pure noise."""

    def make(kind):
        write = {"parcel": _parcel, "surface": _surface, "volume": _volume, "gaze": _gaze}[kind]
        root, rng = tmp_path / kind, np.random.default_rng(0)
        root.mkdir()
        description = {"Name": "simulated", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
        description["GeneratedBy"] = [{"Name": "tests"}]
        (root / "dataset_description.json").write_text(json.dumps(description))
        words = pd.DataFrame({"word": rng.choice(VOCABULARY, 240)})
        words["sentence"] = words.index // 8 + 1
        if kind != "gaze":
            onsets = np.sort(rng.uniform(0, N_VOLUMES * TR - 10, len(words))).round(3)
            _table(root / "task-story_events.tsv", {"onset": onsets, "duration": 0.2, **words})
            suffix = "timeseries" if kind == "parcel" else "bold"
            (root / f"task-story_{suffix}.json").write_text(json.dumps({"RepetitionTime": TR}))
        for subject in ("sub-01", "sub-02", "sub-03"):
            folder = root / subject / ("beh" if kind == "gaze" else "func")
            folder.mkdir(parents=True)
            write(folder / f"{subject}_task-story", rng, words)
        return root

    return make


@pytest.fixture
def model_cache(tiny_model, tmp_path):
    """A Hugging Face cache in which a tiny model stands in for the default one."""
    repository = tmp_path / "huggingface" / "hub" / "models--openai-community--gpt2"
    commit = "c0ffee00" * 5
    shutil.copytree(tiny_model(), repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    return tmp_path / "huggingface"
