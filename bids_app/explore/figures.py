"""The figures of an exploration, each drawn from its table alone."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from compscore_core.atomic import atomic

Drawing = Callable[[Figure, pd.DataFrame], None]

FORMATS = (".png", ".pdf")
# Okabe and Ito's palette. Markers differ too, so that no line depends on colour alone.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vPX<>*"
_MOST_LINES = 10
_STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
}


def save(path: Path, draw: Drawing, table: pd.DataFrame, title: str) -> None:
    """Draw a table, and write the figure beside ``path`` as PNG and PDF."""
    with rc_context(_STYLE):
        figure = Figure((7, 4.4), layout="constrained")
        figure.suptitle(title, fontsize="medium")
        draw(figure, table)
        for suffix in FORMATS:
            with atomic(path.with_suffix(suffix)) as partial:
                figure.savefig(partial, dpi=150)


def layer_means(figure: Figure, table: pd.DataFrame) -> None:
    axes = _by_layer(figure, "Composition Score (mean ± SD over words)")
    trained, random = (f"{table[n].max():,} words" for n in ("n", "sample_n"))
    _band(axes, table["layer"], table["mean"], table["sd"], 0, f"Trained ({trained})")
    _band(axes, table["layer"], table["random_mean"], table["random_sd"], 1, f"Random ({random})")
    figure.legend(loc="outside lower center", ncols=2)


def majority(figure: Figure, table: pd.DataFrame) -> None:
    axes = _by_layer(figure, f"Neurons, of {table['neurons'][0]:,}")
    _band(axes, table["layer"], table["mean"], table["sd"], 0, "Majority k (mean ± SD over words)")
    used = table["neurons_used"][0]
    axes.axhline(used, color=_COLOURS[1], linestyle="--", label=f"Used by the score ({used:,})")
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    figure.legend(loc="outside lower center", ncols=2)


def r_squared(figure: Figure, table: pd.DataFrame) -> None:
    if table["control"].nunique() > _MOST_LINES:
        grid = table.pivot_table("r2", "control", "layer", sort=False)
        figure.set_size_inches(8, min(2 + 0.2 * len(grid), 30))
        axes = _heatmap(figure, grid, "R²", cmap="viridis", vmin=0)
        axes.set(xlabel="Layer", ylabel="Control")
        return
    axes = _by_layer(figure, "R² of the Composition Score")
    lines = [
        axes.plot(rows["layer"], rows["r2"], **_style(index))[0]
        for index, (_, rows) in enumerate(table.groupby("control", sort=False))
    ]
    axes.set_ylim(bottom=0)
    figure.legend(lines, list(table["control"].unique()), loc="outside right center")


def correlations(figure: Figure, table: pd.DataFrame) -> None:
    """A square table whose first column names its rows."""
    grid = table.set_index(table.columns[0])
    figure.set_size_inches(7, 5.8)
    axes = _heatmap(figure, grid, "Pearson's r", cmap="RdBu_r", vmin=-1, vmax=1)
    axes.set(xlabel=table.columns[0].capitalize(), ylabel=table.columns[0].capitalize())
    axes.tick_params("x", labelrotation=90)
    if len(grid) <= 12:
        for (row, column), r in np.ndenumerate(grid.to_numpy(float)):
            colour = "white" if abs(r) > 0.6 else "black"
            label = f"{r:.2f}" if np.isfinite(r) else "n/a"
            axes.text(column, row, label, ha="center", va="center", color=colour, size="x-small")


def densities(figure: Figure, table: pd.DataFrame) -> None:
    controls = table.groupby("control", sort=False)
    across = min(len(controls), max(3, math.isqrt(len(controls))))
    down = math.ceil(len(controls) / across)
    figure.set_size_inches(max(7, 2.6 * across), 0.6 + 2.2 * down)
    for index, (name, rows) in enumerate(controls, 1):
        axes = figure.add_subplot(down, across, index, xlabel=name, ylabel="Density")
        if rows["kind"].iloc[0] == "count":
            axes.bar(rows["value"], rows["density"], color=_COLOURS[0])
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        else:
            axes.fill_between(rows["value"], rows["density"], color=_COLOURS[0])
        axes.set_ylim(bottom=0)


def _by_layer(figure: Figure, label: str) -> Axes:
    axes = figure.add_subplot(xlabel="Layer", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True, min_n_ticks=1))
    return axes


def _style(index: int) -> dict[str, Any]:
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index]}


def _band(axes: Axes, x: pd.Series, mean: pd.Series, sd: pd.Series, index: int, label: str) -> None:
    axes.plot(x, mean, label=label, **_style(index))
    axes.fill_between(x, mean - sd, mean + sd, color=_COLOURS[index], alpha=0.2, linewidth=0)


def _heatmap(figure: Figure, grid: pd.DataFrame, label: str, **colours: Any) -> Axes:
    axes = figure.add_subplot()
    figure.colorbar(axes.imshow(grid.to_numpy(float), aspect="auto", **colours), label=label)
    size = "x-small" if max(grid.shape) > 20 else "medium"
    axes.set_xticks(range(grid.shape[1]), list(map(str, grid.columns)), size=size)
    axes.set_yticks(range(grid.shape[0]), list(map(str, grid.index)), size=size)
    return axes
