"""The look that every figure shares, and how figures are saved."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from compscore_core.atomic import atomic

Drawing = Callable[[Figure, pd.DataFrame], None]

FORMATS = (".png", ".pdf")
# Okabe and Ito's palette. Markers differ too, so that no line depends on colour alone.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vPX<>*"
STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
}


@contextmanager
def new_figure(title: str) -> Iterator[Figure]:
    """A figure in the shared style, to be drawn and saved inside the ``with`` block."""
    with rc_context(STYLE):
        figure = Figure((7, 4.4), layout="constrained")
        figure.suptitle(title, fontsize="medium")
        yield figure


def save(path: Path, draw: Drawing, table: pd.DataFrame, title: str) -> None:
    """Draw a table, and write the figure beside ``path`` as PNG and PDF."""
    with new_figure(title) as figure:
        draw(figure, table)
        for suffix in FORMATS:
            with atomic(path.with_suffix(suffix)) as partial:
                figure.savefig(partial, dpi=150)


def line_style(index: int) -> dict[str, Any]:
    """The colour and marker of a figure's ``index``-th line."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def by_layer(figure: Figure, label: str) -> Axes:
    """Axes with whole layer numbers along x."""
    axes = figure.add_subplot(xlabel="Layer", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True, min_n_ticks=1))
    return axes


def heatmap(figure: Figure, grid: pd.DataFrame, label: str, **colours: Any) -> Axes:
    """A table as coloured cells, with its row and column names and a colour bar."""
    axes = figure.add_subplot()
    figure.colorbar(axes.imshow(grid.to_numpy(float), aspect="auto", **colours), label=label)
    size = "x-small" if max(grid.shape) > 20 else "medium"
    axes.set_xticks(range(grid.shape[1]), list(map(str, grid.columns)), size=size)
    axes.set_yticks(range(grid.shape[0]), list(map(str, grid.index)), size=size)
    return axes
