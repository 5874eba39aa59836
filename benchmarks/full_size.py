"""Memory for the whole cortex: one participant's nine simulated 2 mm runs, then 49 participants."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from .little_prince import build_tree
from .measuring import DATA, Row, command
from .texts import TREES, WORDS

# The score's memory does not grow with its layers. ffn stands in for their 12 columns.
REGRESSORS = ("composition:layers=6", "ffn", "surprisal", "frequency", "word-rate", "node-count")


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        root, out = Path(folder, "ds003643"), Path(folder, "out")
        build_tree(DATA, root, participants=1, voxel_mm=2)
        options = ["--task", "lppEN", "--annotations", WORDS, "--trees", TREES]
        cost = command(
            root, out, "participant", *options, *(f"--regressor={r}" for r in REGRESSORS)
        )
        yield Row("one participant, regressors included", cost.seconds, str(cost))
        (first,) = out.glob("sub-*/")
        for subject in (f"sub-copy{number}" for number in range(48)):
            (out / subject / "func").mkdir(parents=True)
            for file in first.glob("func/*"):
                (out / subject / "func" / file.name.replace(first.name, subject)).hardlink_to(file)
        cost = command(root, out, "group")
        yield Row("the group of 49 copies of that participant", cost.seconds, str(cost))
