"""The Little Prince (OpenNeuro ds003643): its real names and annotations, and simulated volumes.

python -m benchmarks.little_prince DIR [--participants 2] [--voxel-mm 8]
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from .measuring import DATA
from .texts import WORDS
from .volumes import VOLUMES, Simulator


def responses(source: Path) -> list[np.ndarray]:
    """Each section's response to word frequency, z-scored."""
    words = pd.read_csv(source / WORDS)
    result = []
    for (_, section), count in zip(words.groupby("section"), VOLUMES, strict=True):
        lags = 2.0 * np.arange(count)[:, None] - section["offset"].to_numpy()
        hrf = stats.gamma.pdf(lags, 6) - stats.gamma.pdf(lags, 16) / 6
        frequency = np.nan_to_num(stats.zscore(section["logfreq"], nan_policy="omit"))
        result.append(stats.zscore(hrf @ frequency))
    return result


def build_tree(data: Path, root: Path, participants: int = 2, voxel_mm: float = 8) -> None:
    """The first participants, as DataLad leaves them once the files that are needed are fetched.

    The rest are dangling links. A response to word frequency is planted in the left temporal lobe.
    """
    source = data / "little-prince"
    names = (source / "files.txt").read_text().split()
    subjects = sorted({name.split("/")[0] for name in names if name.startswith("sub-")})
    simulator = Simulator(voxel_mm)
    planted = responses(source)
    sections = {subject: iter(planted) for subject in subjects[:participants]}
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", type=Path, metavar="DIR")
    parser.add_argument("--participants", type=int, default=2)
    parser.add_argument("--voxel-mm", type=float, default=8)
    build_tree(DATA, **vars(parser.parse_args()))
