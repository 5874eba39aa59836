"""One reader's eye tracking: correlations, held-out scores, and what the group level needs."""

import logging
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import pandas as pd

from compscore_core.digests import digest
from compscore_core.errors import listed
from compscore_core.gaze.prediction import FEWEST_UNITS, FEWEST_WORDS, held_out_gains
from compscore_core.gaze.sample import Sample
from compscore_core.inference import Inference

from ..output.folder import Analysis
from ..study import Unit
from .results import write_results
from .stored import store

log = logging.getLogger("compscore")


@dataclass(frozen=True)
class GazeJob:
    """``words`` has the stimulus and word of each of the sample's rows."""

    unit: Unit
    words: pd.DataFrame
    sample: Sample
    runs: list[dict[str, Any]]
    inference: Inference

    @property
    def signature(self) -> str:
        measures = self.sample.measures.reset_index()
        return digest(list(measures), measures.to_numpy(), self.runs, asdict(self.inference))

    def run(self, analysis: Analysis) -> dict[str, Any]:
        sample = self.sample
        gains = held_out_gains(analysis.standardised, sample, analysis.models, analysis.baseline)
        if len(unscored := gains.index[gains["gain"].isna()].unique("location")):
            log.warning(
                "%s has no held-out scores for %s. A measure must vary over at least %d words in "
                "%d sentences, or passages if there are any.",
                *(self.unit, listed(unscored), FEWEST_WORDS, FEWEST_UNITS),
            )
        path = partial(analysis.participant_path, *self.unit)
        write_results(analysis, path, [sample], [gains], self.inference, {"Runs": self.runs})
        summary = {
            "Runs": self.runs,
            "Measures": sample.measures.count().to_dict(),
            "Units": sample.layout["unit"].nunique(),
        }
        return summary | store(analysis, self.unit, self.words, sample, gains)
