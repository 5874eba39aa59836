"""The science of compscore, and its plugin API.

The names in ``__all__`` are the public API. Submodules are internal.
"""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from .errors import CompscoreError, DataError, MissingInputError, UsageError
from .progress import track

if TYPE_CHECKING:
    from .api.fmri import FmriResult, FmriRun, analyse_fmri
    from .api.meeg import MeegResult, MeegRun, analyse_meeg
    from .api.reading import ReadingResult, analyse_reading
    from .api.regressors import regressor_table
    from .features import word_features
    from .hookspec import hookimpl
    from .lm.regressor import LanguageModelRegressor
    from .lm.states import States
    from .regressor import Regressor, SignalRegressor
    from .shallow.model import ShallowModel
    from .tables import read_table
    from .text import Text
    from .timeseries.timing_check import TimingError

__version__ = version("compscore-bids")
__all__ = [
    "CompscoreError",
    "DataError",
    "FmriResult",
    "FmriRun",
    "LanguageModelRegressor",
    "MeegResult",
    "MeegRun",
    "MissingInputError",
    "ReadingResult",
    "Regressor",
    "ShallowModel",
    "SignalRegressor",
    "States",
    "Text",
    "TimingError",
    "UsageError",
    "analyse_fmri",
    "analyse_meeg",
    "analyse_reading",
    "hookimpl",
    "read_table",
    "regressor_table",
    "track",
    "word_features",
]

# Imported on first use, so that `--help` does not wait for pandas.
_HOMES = {
    "FmriResult": ".api.fmri",
    "FmriRun": ".api.fmri",
    "LanguageModelRegressor": ".lm.regressor",
    "MeegResult": ".api.meeg",
    "MeegRun": ".api.meeg",
    "ReadingResult": ".api.reading",
    "Regressor": ".regressor",
    "ShallowModel": ".shallow.model",
    "SignalRegressor": ".regressor",
    "States": ".lm.states",
    "Text": ".text",
    "TimingError": ".timeseries.timing_check",
    "analyse_fmri": ".api.fmri",
    "analyse_meeg": ".api.meeg",
    "analyse_reading": ".api.reading",
    "hookimpl": ".hookspec",
    "read_table": ".tables",
    "regressor_table": ".api.regressors",
    "word_features": ".features",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
