"""Clusters, as rows of a table and as maps of their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compscore_core.columns import Model
from compscore_core.fmri.clusters import Cluster

from .locations import Locations
from .maps import MapWriter

_COLUMNS = ["model", "test", "sign", "n_vertices", "layers", "mass", "p", "hemi", "peak_vertex"]


@dataclass(frozen=True)
class Family:
    """What one cluster test covers: a model, or a stack of models that are a layer each."""

    name: str
    models: tuple[Model, ...]

    @property
    def layers(self) -> tuple[int, ...]:
        return tuple(layer for model in self.models for layer in model.layers)


def families(models: Sequence[Model]) -> list[Family]:
    members: dict[str, list[Model]] = {}
    for model in models:
        members.setdefault(model.stack or model.name, []).append(model)
    return [Family(name, tuple(own)) for name, own in members.items()]


@dataclass(frozen=True)
class Tested:
    """A family's clusters under one test, the surest first."""

    family: Family
    test: str
    clusters: list[Cluster]
    note: str = ""

    def write_map(self, maps: MapWriter) -> None:
        """A map a layer, in which each cluster's nodes have its label."""
        layers = self.family.layers
        labels = np.zeros((len(layers) or 1, len(maps.locations)))
        for label, cluster in enumerate(self.clusters, 1):
            labels[cluster.layers, cluster.locations] = label
        names = tuple(f"L{layer:02d}" for layer in layers)
        maps.write(self.family.name, "clusters", labels, names, self.test)


def cluster_table(tests: Sequence[Tested], locations: Locations) -> pd.DataFrame:
    rows = []
    for tested in tests:
        for label, cluster in enumerate(tested.clusters, 1):
            layers = tested.family.layers
            span = _layer_span([layers[k] for k in np.unique(cluster.layers)]) if layers else None
            sign = "positive" if cluster.sign > 0 else "negative"
            rows.append(
                (tested.family.name, tested.test, sign, cluster.size, span, cluster.mass, cluster.p)
                + (*locations.describe(cluster.peak), label, tested.note)
            )
    return pd.DataFrame(rows, columns=[*_COLUMNS, "label", "note"])


def _layer_span(layers: list[int]) -> str:
    """As the layers option is written: 3, 3-6 or 1+7+12."""
    is_range = len(layers) > 1 and layers[-1] - layers[0] == len(layers) - 1
    return f"{layers[0]}-{layers[-1]}" if is_range else "+".join(map(str, layers))
