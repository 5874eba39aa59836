"""What the reports say of the regressors themselves."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from compscore_core.columns import Family, Model, families

from ..output.folder import Analysis
from ..output.regressor_tables import Record, models_of

RANDOM = "random weights"
_MOST_COLUMNS = 30


def marks(analysis: Analysis) -> dict[str, list[str]]:
    """What a reader must know beside the name of each model, family and column."""
    return {
        name: _marks(record)
        for record in analysis.regressors
        for model in models_of(record)
        for name in (*model.columns, model.stack or model.name, model.name)
    }


def overview(analysis: Analysis) -> list[dict[str, Any]]:
    return [
        {
            "names": [family.name for family in families(models_of(record))],
            "regressor": record["Name"],
            "marks": _marks(record),
            "options": options(record),
            "columns": sum(len(model.columns) for model in models_of(record)),
            "missing": record["MissingWords"],
            "package": record["Package"],
        }
        for record in analysis.regressors
    ]


def options(record: Record) -> list[str]:
    given = {k: v for k, v in record["Options"].items() if v is not None and k != "label"}
    return [f"{k}={str(v).lower() if isinstance(v, bool) else v}" for k, v in given.items()]


def layered(analysis: Analysis) -> dict[str, list[Family]]:
    """By regressor, its tested settings that have layers, such as a trained and a random one."""
    kin: dict[str, list[Family]] = {}
    for record in analysis.regressors:
        for family in families(models_of(record)):
            if record["Tested"] and len(family.layers) > 1:
                kin.setdefault(record["Name"], []).append(family)
    return kin


def best_model(family: Family, scores: pd.DataFrame) -> Model:
    """The layer that gains most anywhere, for figures that have room for one."""
    gains = scores.groupby("model")["gain"].max().fillna(-math.inf)
    return max(family.models, key=lambda model: gains[model.name])


def sample_columns(analysis: Analysis) -> list[str]:
    """Columns for a figure: evenly spaced layers, and the first column of a wide model."""
    groups = [
        [c for m in family.models for c in (m.columns if m.has_effect else m.columns[:1])]
        for record in analysis.regressors
        for family in families(models_of(record))
    ]
    share = _MOST_COLUMNS
    while share > 1 and sum(min(len(group), share) for group in groups) > _MOST_COLUMNS:
        share -= 1
    return [name for group in groups for name in _spaced(group, share)][:_MOST_COLUMNS]


def correlations(analysis: Analysis, task: str) -> pd.DataFrame | None:
    """Over the task's words, between those of `sample_columns` that vary."""
    values, spans = analysis.values[sample_columns(analysis)], analysis.stimuli
    values = pd.concat(values[spans[name]] for name in analysis.record["Tasks"][task]["Stimuli"])
    values = values.loc[:, values.max() > values.min()]
    return values.corr() if values.shape[1] > 1 else None


def _marks(record: Record) -> list[str]:
    flags = {
        "baseline": record["Baseline"],
        "looks ahead": record["LooksAhead"],
        RANDOM: record["Options"].get("weights") == "random",
    }
    return [mark for mark, applies in flags.items() if applies]


def _spaced(names: Sequence[str], count: int) -> list[str]:
    count = min(count, len(names))
    return [names[round(k * (len(names) - 1) / max(1, count - 1))] for k in range(count)]
