"""From the user's --regressor and --baseline to computed columns."""

from collections.abc import Iterable
from pathlib import Path

from compscore_core import Regressor, Text
from compscore_core.cache import Cache
from compscore_core.columns import Columns
from compscore_core.computing import compute_regressors
from compscore_core.registry import Registry

from .settings import Settings


def listening_defaults(text: Text) -> tuple[str, ...]:
    """The regressors of an fMRI analysis that names none."""
    has_trees = bool((text.table["tree"] != "").any())
    return ("composition", "surprisal", "frequency", "word-rate", *["node-count"] * has_trees)


class Requests:
    """Builds and computes regressors under one run's settings."""

    def __init__(self, settings: Settings, output_dir: Path) -> None:
        self.registry = Registry(settings.plugin)
        self.shared, self.device = settings.shared, settings.device
        self.cache = Cache(settings.work_dir or output_dir / ".cache")

    def create(self, requests: Iterable[str]) -> list[Regressor]:
        return [self.registry.create(request, self.shared) for request in requests]

    def compute(self, text: Text, regressors: list[Regressor]) -> list[Columns]:
        origins = {name: offer.origin for name, offer in self.registry.offers.items()}
        return compute_regressors(text, regressors, self.cache, self.device, origins)
