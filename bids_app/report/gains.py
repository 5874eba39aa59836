"""The figures of held-out gain that both reports draw."""

from functools import partial

from compscore_core.columns import families

from ..output.folder import Analysis
from . import charts
from .brains import Map, brains
from .gallery import Gallery, Picture
from .regressors import best_model
from .results import Results
from .views import can_draw

_MOST_PARCELS = 40
_MOST_ROWS = 4


def gain_grid(analysis: Analysis, task: str, results: Results, gallery: Gallery) -> Picture:
    """Models by parcels or reading measures."""
    scores, title = results.scores, "What each model adds to the baseline"
    models = [best_model(family, scores).name for family in families(analysis.models)]
    table = scores.pivot(index="model", columns="location", values="gain")
    shown = results.locations.ids
    if len(shown) > _MOST_PARCELS:
        title += f", in the {_MOST_PARCELS} best-predicted of {len(shown):,} parcels"
        shown = scores.groupby("location")["r2"].max().nlargest(_MOST_PARCELS).index
    across = "Parcel" if results.place else "Reading measure"
    draw = partial(charts.grid, label=charts.GAIN, across=across)
    return gallery.add(task, "gain", draw, table.loc[models, shown], title)


def gain_maps(analysis: Analysis, task: str, results: Results, gallery: Gallery) -> Picture | None:
    """The few models that gain most, on the brain."""
    if not can_draw(results.locations):
        return None
    most = results.scores.groupby("model")["gain"].max()
    models = [best_model(family, results.scores).name for family in families(analysis.models)]
    shown = most[models].nlargest(_MOST_ROWS).index
    maps = [Map("Gain in R²", results.values(model, "gain"), title=model) for model in shown]
    title = "What each model adds to the baseline"
    if len(shown) < len(models):
        title = f"The {len(shown)} regressors, of {len(models)}, that add most to the baseline"
    return gallery.add(task, "gain", partial(brains, locations=results.locations), maps, title)
