"""The built-in regressors. They register as any other plugin does."""

from compscore_core import Regressor, hookimpl

from .column import Column
from .composition import Composition
from .frequency import Frequency
from .hidden_state import HiddenState
from .node_count import NodeCount
from .position import Position
from .surprisal import Surprisal
from .word_length import WordLength
from .word_rate import WordRate


@hookimpl
def compscore_regressors() -> list[type[Regressor]]:
    return [
        Column,
        Composition,
        Frequency,
        HiddenState,
        NodeCount,
        Position,
        Surprisal,
        WordLength,
        WordRate,
    ]
