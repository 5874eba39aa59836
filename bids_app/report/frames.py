"""Axes placed by hand, in inches, for the figures that are drawn for every participant or model.

Matplotlib's automatic layout takes as long as the drawing itself.
"""

from collections.abc import Iterable
from typing import cast

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

TITLE = 0.4
COLOUR_BAR = 1.2


def resize(figure: Figure, width: float, height: float) -> None:
    figure.set_layout_engine(None)
    figure.set_size_inches(width, height)


def frame(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def colour_bar(axes: Axes, colours: ScalarMappable, label: str, height: float) -> None:
    """To the right of ``axes``, and centred on it."""
    figure = cast(Figure, axes.figure)
    box = axes.get_position().transformed(figure.transFigure - figure.dpi_scale_trans)
    bar = frame(figure, box.x1 + 0.12, box.y0 + (box.height - height) / 2, 0.13, height)
    figure.colorbar(colours, cax=bar, label=label)


def widest(labels: Iterable[str]) -> float:
    """The inches that these take as tick labels."""
    measure, font = text_to_path.get_text_width_height_descent, FontProperties()
    return 0.15 + max(measure(label, font, ismath=False)[0] for label in labels) / 72
