"""What the reports show of one eye-tracking task."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from compscore_core.columns import families, file_label

from ..output.folder import Analysis
from ..study import Unit
from . import charts, regressors
from .gains import gain_grid
from .gallery import Gallery, Picture
from .results import Results, read_result


def reader_task(
    analysis: Analysis, unit: Unit, results: Results, gallery: Gallery
) -> dict[str, Any]:
    rows = _strongest(analysis, _spearman(results), results.locations.ids[0])
    rows = rows[rows["measure"] == results.locations.ids[0]]
    return {
        "gain": gain_grid(analysis, unit.task, results, gallery),
        "correlations": _correlations(unit.task, rows, gallery),
    }


def group_task(analysis: Analysis, task: str, results: Results, gallery: Gallery) -> dict[str, Any]:
    # One measure stands for all, chosen before looking: the first, which is GD if there is one.
    rows, measure = _spearman(results), results.locations.ids[0]
    scores = results.scores[results.scores["location"] == measure].set_index("model")
    best = [regressors.best_model(f, results.scores).name for f in families(analysis.models)]
    paper = (
        Picture.saved(results.path(f"desc-wang2024_figure{number}.png"), f"Figure {number}")
        for number in (2, 3)
    )
    return {
        "measure": measure,
        "gain": gain_grid(analysis, task, results, gallery),
        "correlations": _correlations(task, _strongest(analysis, rows, measure), gallery),
        "layers": list(_layer_curves(analysis, task, rows, scores, gallery)),
        "ceiling": gallery.add(
            task, "ceiling", charts.against_ceiling, scores.loc[best], f"Scores for {measure}"
        ),
        "paper_table": results.table("desc-wang2024_table2"),
        "paper_figures": list(filter(None, paper)),
    }


def _spearman(results: Results) -> pd.DataFrame:
    return read_result(results.path("correlations.tsv")).query("method == 'spearman'")


def _strongest(analysis: Analysis, rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The rows of each regressor's column that correlates most with ``measure``."""
    strength = rows[rows["measure"] == measure].set_index("column")["r"].abs().fillna(-1)
    columns = [
        strength[[column for model in family.models for column in model.columns]].idxmax()
        for family in families(analysis.models)
    ]
    return rows[rows["column"].isin(columns)]


def _correlations(task: str, rows: pd.DataFrame, gallery: Gallery) -> Picture:
    title = "Correlations with reading measures"
    return gallery.add(task, "correlations", charts.reading_correlations, rows, title)


def _layer_curves(
    analysis: Analysis, task: str, rows: pd.DataFrame, scores: pd.DataFrame, gallery: Gallery
) -> Iterator[Picture]:
    """A layer of one column has a correlation, and a layer of many has a gain."""
    measure = scores["location"].iloc[0]
    r = rows[rows["measure"] == measure].set_index("column")["r"]
    for name, kin in regressors.layered(analysis).items():
        stacked, curves = len(kin[0].models) > 1, []
        for family in kin:
            if stacked:
                values = scores["gain"][[model.name for model in family.models]]
            else:
                values = r[list(family.models[0].columns)]
            curves.append(
                pd.DataFrame({"curve": family.name, "layer": family.layers, "value": values})
            )
        label = f"{charts.GAIN}, {measure}" if stacked else f"Spearman's r with {measure}"
        draw = partial(charts.layer_curves, label=label, marks=regressors.marks(analysis))
        desc = file_label(f"layers {name}")
        yield gallery.add(task, desc, draw, pd.concat(curves), f"{name} by layer")
