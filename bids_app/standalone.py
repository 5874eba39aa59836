"""The commands that take words alone, with no dataset."""

import logging
from pathlib import Path

import pandas as pd

from compscore_core.errors import UsageError

from .output.regressor_tables import record_of, write_regressor_table
from .requests import Requests, listening_defaults
from .settings import Settings
from .words.annotations import read_annotation
from .words.stimuli import Stimuli, Words

log = logging.getLogger("compscore")


def write_regressors(path: Path, output: Path, settings: Settings) -> None:
    if output.suffix != ".tsv" or output.resolve() == path.resolve():
        raise UsageError(f"-o takes a file ending in .tsv, other than the input; got {output}.")
    requests = Requests(settings, output.parent)
    words = _read(path, settings)
    regressors = requests.create(settings.regressor or listening_defaults(words.text))
    computed = requests.compute(words.text, regressors)
    values = pd.concat([columns.table for columns in computed], axis=1)
    write_regressor_table(output, words, slice(None), values, list(map(record_of, computed)))
    log.info("Wrote %d words × %d columns to %s.", *values.shape, output)


def explore_words(path: Path, output: Path, settings: Settings) -> None:
    from .explore import explore

    requests = Requests(settings, output)
    text = _read(path, settings).text
    explore(
        text,
        output,
        requests.registry,
        requests.shared,
        requests.cache,
        requests.device,
        settings.regressor,
    )


def _read(path: Path, settings: Settings) -> Words:
    stimuli = Stimuli()
    for part in read_annotation(path):
        stimuli.add(part, path.stem, shared=False)
    return stimuli.assemble(settings.trees)
