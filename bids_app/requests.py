"""From the user's --regressor and --baseline to computed columns."""

import logging
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from compscore_core import LanguageModelRegressor, Regressor, Text
from compscore_core.cache import Cache
from compscore_core.columns import Columns
from compscore_core.computing import compute_regressors
from compscore_core.lm.regressor import pass_key
from compscore_core.options import named_paths
from compscore_core.registry import Registry
from compscore_core.shallow import trained_models
from compscore_core.spreading import Spread

from .settings import Settings

log = logging.getLogger("compscore")

# A regressor's name and options. A class loaded from a file does not unpickle elsewhere.
_Recipe = tuple[str, dict[str, Any]]


class Requests:
    """Builds and computes regressors under one run's settings."""

    def __init__(self, settings: Settings, output_dir: Path) -> None:
        self.settings, self.registry = settings, Registry(settings.plugin)
        self.shared, self.device = settings.shared, settings.device
        self.cache = Cache((settings.work_dir or output_dir / ".cache").absolute())
        # A misspelt request fails now, before any long step.
        self.create((*settings.regressor, *settings.baseline))

    def tested(self, defaults: Sequence[str]) -> tuple[str, ...]:
        """What the user asked for, or else ``defaults``; and the models of --lm-corpus, trained."""
        settings = self.settings
        requests = tuple(settings.regressor or defaults)
        if not settings.lm_corpus:
            return requests
        if settings.dry_run:
            log.info("Five shallow models of %s join the regressors.", settings.lm_corpus)
            return requests
        seed = settings.random_seed or 0
        folders = trained_models(settings.lm_corpus, self.cache.folder, self.device, seed)
        return (*requests, *(f"shallow-lm:path={folder}" for folder in folders.values()))

    def create(self, requests: Iterable[str]) -> list[Regressor]:
        return [self.registry.create(request, self.shared) for request in requests]

    def compute(self, text: Text, regressors: list[Regressor]) -> list[Columns]:
        return compute_regressors(text, regressors, self.cache, self.device, self.registry.origins)

    def fill_cache(self, text: Text, regressors: list[Regressor], spread: Spread) -> None:
        """Compute in other processes. Regressors that share a forward pass stay together."""
        pieces: dict[object, list[_Recipe]] = {}
        for place, regressor in enumerate(regressors):
            key = pass_key(regressor) if isinstance(regressor, LanguageModelRegressor) else place
            pieces.setdefault(key, []).append(_recipe(regressor))
        sources = {file.resolve(): file.read_bytes() for file in self.settings.plugin}
        work = partial(_compute_elsewhere, text, sources, self.cache, self.device)
        list(spread(work, list(pieces.values()), "Regressors"))


def _recipe(regressor: Regressor) -> _Recipe:
    """With absolute paths, since a worker has a working folder of its own."""
    options = {f.name: getattr(regressor, f.name) for f in fields(regressor) if f.init}
    for key, path in named_paths(regressor).items():
        if isinstance(options[key], Path) or key == "model":
            options[key] = type(options[key])(path.absolute())
    return regressor.name, options


def _compute_elsewhere(
    text: Text, sources: dict[Path, bytes], cache: Cache, device: str, recipes: list[_Recipe]
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder, f"{place}-{file.name}") for place, file in enumerate(sources)]
        for copy, source in zip(copies, sources.values(), strict=True):
            copy.write_bytes(source)
        registry = Registry(copies)
        names = {str(copy): str(file) for copy, file in zip(copies, sources, strict=True)}
        origins = {name: names.get(origin, origin) for name, origin in registry.origins.items()}
        regressors = [registry.offers[name].cls(**options) for name, options in recipes]
        compute_regressors(text, regressors, cache, device, origins)
