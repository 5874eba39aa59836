"""The Little Prince (OpenNeuro ds003643) with its real names and annotations, and simulated volumes.

python -m benchmarks.participant memory [--quick]     peak memory for one full-size participant
python -m benchmarks.participant tree DIR [--participants 2] [--voxel-mm 8]

The names and annotations come from $COMPSCORE_DATA/little-prince.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.simulated_runs import VOLUMES, Simulator

DATA = Path(os.environ.get("COMPSCORE_DATA", Path(__file__).parents[2] / "shared" / "data"))
WORDS, TREES = "annotation/EN/lppEN_word_information.csv", "annotation/EN/lppEN_tree.csv"
_COMMAND = "import sys; from bids_app.cli.app import main; sys.exit(main())"


def build_tree(data: Path, root: Path, participants: int = 2, voxel_mm: float = 8) -> None:
    """The first participants, as DataLad leaves them once the files that are needed are fetched.

    The rest are dangling links. A response to word frequency is planted in the left temporal lobe.
    """
    source = data / "little-prince"
    names = (source / "files.txt").read_text().split()
    subjects = sorted({name.split("/")[0] for name in names if name.startswith("sub-")})
    words, simulator = pd.read_csv(source / WORDS), Simulator(voxel_mm)
    responses = []
    for (_, section), count in zip(words.groupby("section"), VOLUMES, strict=True):
        lags = 2.0 * np.arange(count)[:, None] - section["offset"].to_numpy()
        hrf = stats.gamma.pdf(lags, 6) - stats.gamma.pdf(lags, 16) / 6
        frequency = np.nan_to_num(stats.zscore(section["logfreq"], nan_policy="omit"))
        responses.append(stats.zscore(hrf @ frequency))
    sections = {subject: iter(responses) for subject in subjects[:participants]}
    for name in sorted(names):
        path, subject = root / name, Path(name).name.partition("_")[0]
        if subject in subjects[participants:]:
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.startswith("derivatives/"):
            simulator.write(path, next(sections[subject]))
        elif name.endswith("echo-1_bold.json"):
            shutil.copyfile(next(source.glob("sub-*_bold.json")), path)
        elif (source / name).is_file():
            shutil.copyfile(source / name, path)
        else:
            path.symlink_to(root / ".git" / "annex" / "objects" / path.name)


def measure(quick: bool = False) -> list[dict[str, Any]]:
    """The whole cortex, with the default regressors but one layer of GPT-2's Composition Score."""
    regressors = ["frequency", "word-rate", "node-count"]
    regressors += [] if quick else ["composition:layers=6", "surprisal"]
    voxel_mm = 8 if quick else 2
    with tempfile.TemporaryDirectory() as name:
        root, out = Path(name) / "ds003643", Path(name) / "out"
        build_tree(DATA, root, 1, voxel_mm)
        command = [sys.executable, "-c", _COMMAND, root, out, "participant", "--task", "lppEN"]
        command += ["--annotations", WORDS, "--trees", TREES]
        command += [f"--regressor={regressor}" for regressor in regressors]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise RuntimeError("The participant level failed.")
        scores = pd.read_table(next(out.glob("sub-*/func/*_scores.tsv")), index_col=[0, 1])
    row = {
        "stage": "one participant, from volumes",
        "ours_s": seconds,
        "peer": None,
        "peer_s": None,
        "agreement": f"planted response found with r {scores['r']['frequency', 'max']:.2f}",
        # Linux counts KiB.
        "note": f"peak memory {usage.ru_maxrss * 1024 / 1e9:.2f} GB; {sum(VOLUMES)} simulated "
        f"{voxel_mm} mm volumes, whole cortex; {', '.join(regressors)}",
    }
    return [row]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command")
    memory = commands.add_parser("memory")
    memory.add_argument("--quick", action="store_true", help="8 mm, and no language model")
    tree = commands.add_parser("tree")
    tree.add_argument("folder", type=Path)
    tree.add_argument("--participants", type=int, default=2)
    tree.add_argument("--voxel-mm", type=float, default=8)
    options = parser.parse_args()
    if options.command == "tree":
        build_tree(DATA, options.folder, options.participants, options.voxel_mm)
    else:
        (row,) = measure(getattr(options, "quick", False))
        print(*(f"{key}: {value}" for key, value in row.items()), sep="\n")


if __name__ == "__main__":
    main()
