"""Finding the continuous recordings, and the one version of them that is analysed."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compscore_core.errors import DataError, UsageError, listed

from ..dataset.index import RUN_ENTITIES, BidsFile, Dataset, filtered, run_identity
from ..dataset.selection import natural

log = logging.getLogger("compscore")

# BrainVision, EDF, BDF, EEGLAB and FIF.
EXTENSIONS = (".vhdr", ".edf", ".bdf", ".set", ".fif", ".fif.gz")


@dataclass(frozen=True)
class RunFile:
    """One run, as `Pairing` and `Sounds` need it."""

    file: BidsFile

    @property
    def name(self) -> str:
        return self.file.name


def meeg_files(datatype: str, dataset: Dataset, filter_file: Path | None) -> list[BidsFile]:
    """The files of `eeg`, `meg` or `ieeg`. MNE-BIDS-Pipeline's end in `_raw.fif` whatever they are.

    MNE reads the later parts of a split file with its first.
    """
    files = [
        file
        for file in dataset.recordings(datatype, (datatype, "raw"), None)
        if file.extension in EXTENSIONS
        and datatype in (file.suffix, file.path.parent.name)
        and file.entities.get("split", "1").lstrip("0") == "1"
    ]
    return filtered(files, datatype, filter_file)


def one_version(files: Sequence[BidsFile]) -> tuple[str, list[RunFile]]:
    """What the chosen version is called, and its runs in the order recorded.

    A derivative is taken before the raw data, and MNE-BIDS-Pipeline's `proc-clean` before its
    earlier steps. Any other choice is the user's.
    """
    versions: dict[tuple[Path, str], list[BidsFile]] = defaultdict(list)
    for file in files:
        versions[file.root, _version(file)].append(file)
    keys = list(versions)
    keys = [key for key in keys if versions[key][0].in_derivative] or keys
    keys = [key for key in keys if json.loads(key[1]).get("proc") == "clean"] or keys
    if len(keys) > 1:
        raise UsageError(
            "There are several versions of the recordings: "
            f"{listed(f'{labels} in {root.name}' for root, labels in keys)}. Choose a folder with "
            "--derivatives, or put one of those in a --bids-filter-file, with null for an entity "
            "that must be absent."
        )
    runs: dict[tuple[str, ...], BidsFile] = {}
    for file in versions[keys[0]]:
        if (other := runs.setdefault(run_identity(file), file)) != file:
            raise DataError(
                f"{other.name} and {file.name} are the same run. Keep one, or choose with the "
                f'--bids-filter-file {{"extension": "{file.extension}"}}.'
            )
    tasks = {file.entities["task"] for file in runs.values()}
    others = {run_identity(f): f.name for f in files if f.entities["task"] in tasks}
    # A pipeline's names may lack an entity, such as the number of a participant's only run.
    done = {identity[:2] for identity in runs}
    if lacking := [name for identity, name in others.items() if identity[:2] not in done]:
        log.warning("Left out, for lack of a version like the others': %s.", listed(lacking))
    name = " ".join(f"{key}-{value}" for key, value in json.loads(keys[0][1]).items())
    return name, [RunFile(runs[identity]) for identity in sorted(runs, key=natural)]


def _version(file: BidsFile) -> str:
    """The entities that say how it was processed, as a filter file would name them."""
    own = {k: v for k, v in file.entities.items() if k not in (*RUN_ENTITIES, "split")}
    return json.dumps(own, sort_keys=True, ensure_ascii=False)
