"""Maps on a brain, a row of views each, with outlines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy import ndimage

from ..fmri.locations import Locations
from .views import HEIGHT, View, views_of

_GAP = 16


@dataclass(frozen=True)
class Map:
    """``values`` and ``outlined`` have an entry for each location."""

    label: str
    values: np.ndarray
    outlined: np.ndarray | None = None
    title: str = ""


def brains(figure: Figure, maps: Sequence[Map], locations: Locations) -> None:
    views = views_of(locations, np.any([np.isfinite(row.values) for row in maps], axis=0))
    for index, row in enumerate(maps, 1):
        limit = float(np.nanmax(np.abs(row.values), initial=0)) or 1
        colours = ScalarMappable(Normalize(-limit, limit), "RdBu_r")
        panels = [_panel(view, row, colours) for view in views]
        axes = figure.add_subplot(len(maps), 1, index, frame_on=False, yticks=[], xticks=[])
        axes.imshow(np.hstack(panels), interpolation="none")
        axes.set_title(row.title, loc="left", fontsize="medium")
        axes.tick_params(length=0)
        figure.colorbar(colours, ax=axes, label=row.label, aspect=12, pad=0.01, shrink=0.9)
    widths = np.array([panel.shape[1] for panel in panels])
    axes.set_xticks(widths.cumsum() - widths / 2, [view.name for view in views])
    inches = min(1.9 / HEIGHT, 8.3 / widths.sum())
    row_height = HEIGHT * inches + 0.1 + 0.25 * bool(maps[0].title)
    figure.set_size_inches(max(6, widths.sum() * inches + 1.3), 0.65 + len(maps) * row_height)


def _panel(view: View, row: Map, colours: ScalarMappable) -> np.ndarray:
    values = view.project(row.values)
    image = colours.to_rgba(values)[..., :3]
    image = np.where(np.isnan(values)[..., None], np.asarray(view.ground)[..., None], image)
    image *= np.asarray(view.light)[..., None]
    image = np.pad(image, [(2, 2), (_GAP, _GAP), (0, 0)], constant_values=1)
    if row.outlined is not None:
        inside = np.pad(view.project(row.outlined.astype(float)) > 0.4, [(2, 2), (_GAP, _GAP)])
        image[ndimage.binary_dilation(inside, iterations=2) & ~inside] = 0
    return (255 * image).round().astype(np.uint8)
