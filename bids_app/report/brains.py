"""Maps on a brain, a row of views each, with outlines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy import ndimage

from ..fmri.locations import Locations
from .frames import COLOUR_BAR, TITLE, colour_bar, frame, resize
from .views import HEIGHT, View, views_of

# Pixels beside a view, and the width of an outline.
_GAP, _EDGE = 16, 2


@dataclass(frozen=True)
class Map:
    """``values`` and ``outlined`` have an entry for each location."""

    label: str
    values: np.ndarray
    outlined: np.ndarray | None = None
    title: str = ""


def brains(figure: Figure, maps: Sequence[Map], locations: Locations) -> None:
    views = views_of(locations, np.any([np.isfinite(row.values) for row in maps], axis=0))
    widths = np.array([view.project(maps[0].values).shape[1] + 2 * _GAP for view in views])
    inches = min(1.8 / HEIGHT, 8.5 / widths.sum())
    width, height = widths.sum() * inches, (HEIGHT + 2 * _EDGE) * inches
    step, left = height + (0.3 if maps[0].title else 0.12), max(0.1, (4.8 - width) / 2)
    resize(figure, 2 * left + width + COLOUR_BAR, 0.3 + len(maps) * step + TITLE)
    for index, row in enumerate(maps, 1):
        limit = float(np.nanmax(np.abs(row.values), initial=0)) or 1
        colours = ScalarMappable(Normalize(-limit, limit), "RdBu_r")
        axes = frame(figure, left, 0.35 + (len(maps) - index) * step, width, height)
        axes.imshow(np.hstack([_panel(view, row, colours) for view in views]), interpolation="none")
        axes.set(frame_on=False, xticks=[], yticks=[])
        axes.set_title(row.title, loc="left", fontsize="medium")
        colour_bar(axes, colours, row.label, 0.85 * height)
    axes.set_xticks(widths.cumsum() - widths / 2, [view.name for view in views])
    axes.tick_params(length=0)


def _panel(view: View, row: Map, colours: ScalarMappable) -> np.ndarray:
    values = view.project(row.values)
    image = colours.to_rgba(values)[..., :3]
    image = np.where(np.isnan(values)[..., None], np.asarray(view.ground)[..., None], image)
    image *= np.asarray(view.light)[..., None]
    image = np.pad(image, [(_EDGE, _EDGE), (_GAP, _GAP), (0, 0)], constant_values=1)
    if row.outlined is not None:
        inside = np.pad(
            view.project(row.outlined.astype(float)) > 0.4, [(_EDGE, _EDGE), (_GAP, _GAP)]
        )
        image[ndimage.binary_dilation(inside, iterations=_EDGE) & ~inside] = 0
    return (255 * image).round().astype(np.uint8)
