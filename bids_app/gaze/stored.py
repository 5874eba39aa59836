"""A reader's `desc-clean` files: all that the group level needs of them."""

import json
from typing import Any

import pandas as pd

from compscore_core.digests import content_digest
from compscore_core.encoding import SCORES
from compscore_core.errors import DataError
from compscore_core.gaze.prediction import by_model_and_measure
from compscore_core.gaze.sample import Sample

from ..output.folder import Analysis
from ..study import Unit
from ..writing import write_table

_FILE = "desc-clean_measures.tsv"
_COLUMNS = {
    "row": "The word's row in its stimulus's table of regressors, from 1.",
    "unit": "The sentence or passage, with its repetitions: what is resampled and held out whole.",
    "place": "The word's place in its passage or, without passages, its sentence.",
}


def store(
    analysis: Analysis, unit: Unit, words: pd.DataFrame, sample: Sample, gains: pd.DataFrame
) -> dict[str, Any]:
    """Write the measures as they were analysed. Return what the receipt must hold."""
    row = words.index - words["stimulus"].map(_starts(analysis)) + 1
    table = pd.concat([words.assign(row=row), sample.layout, sample.measures], axis=1)
    path = analysis.participant_path(*unit, _FILE)
    described = {name: {"Description": text} for name, text in _COLUMNS.items()}
    write_table(path, table, described | analysis.provenance)
    scores = json.loads(gains.to_json(orient="values", double_precision=15))
    return {"Scores": scores, "MeasuresDigest": content_digest(path)}


def load(analysis: Analysis, unit: Unit) -> tuple[Sample, pd.DataFrame]:
    """The reader's measures and held-out scores."""
    receipt, path = analysis.receipt(*unit) or {}, analysis.participant_path(*unit, _FILE)
    if not path.exists() or content_digest(path) != receipt["MeasuresDigest"]:
        raise DataError(
            f"{path} is missing or has changed. Delete the folder of sub-{unit.subject} and run "
            "the participant level again."
        )
    table = pd.read_csv(
        path, sep="\t", dtype={"stimulus": str}, keep_default_na=False, na_values="n/a"
    )
    table.index = pd.Index(table["stimulus"].map(_starts(analysis)) + table["row"] - 1)
    sample = Sample(table[["unit", "place"]], table[list(receipt["Measures"])])
    rows = by_model_and_measure(analysis.models, sample)
    return sample, pd.DataFrame(receipt["Scores"], rows, list(SCORES), float)


def _starts(analysis: Analysis) -> dict[str, int]:
    return {name: span.start for name, span in analysis.stimuli.items()}
