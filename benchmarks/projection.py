"""Projecting one participant's nine simulated 2 mm runs to fsaverage5, beside nilearn.

python -m benchmarks.projection [--quick] [--nprocs N]

Both sides read the .nii.gz files, which take 2.5 GB of temporary space.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nilearn.datasets import fetch_surf_fsaverage
from nilearn.surface import vol_to_surf
from threadpoolctl import threadpool_limits

from benchmarks.simulated_runs import VOLUMES, Simulator
from bids_app.dataset.index import BidsFile
from bids_app.fmri.recordings import Recordings
from bids_app.fmri.scans import Scan, Source
from compscore_core.spreading import in_threads


def nilearn_projection(path: Path) -> np.ndarray:
    """The run is read once, for both hemispheres."""
    stored, meshes = nibabel.load(path), fetch_surf_fsaverage("fsaverage5")
    image = nibabel.Nifti1Image(np.asarray(stored.dataobj), stored.affine)
    sides = [
        vol_to_surf(image, meshes[f"pial_{side}"], inner_mesh=meshes[f"white_{side}"])
        for side in ("left", "right")
    ]
    return np.vstack(sides).T


def measure(quick: bool = False) -> list[dict[str, Any]]:
    counts = (40, 40) if quick else VOLUMES
    with tempfile.TemporaryDirectory() as name:
        folder, simulator = Path(name), Simulator(4 if quick else 2)
        paths = [
            simulator.write(folder / f"run-{k}_bold.nii.gz", simulator.rng.normal(size=count))
            for k, count in enumerate(counts)
        ]
        start, cpu_start = time.perf_counter(), time.process_time()
        recordings = Recordings(Source("volume", "MNI152NLin6Asym"), None, None, voxels=False)
        scans = [Scan((BidsFile(path, folder),)) for path in paths]
        ours = list(in_threads(recordings.read, scans, "Reading"))
        middle, cpu_middle = time.perf_counter(), time.process_time()
        theirs = [nilearn_projection(path) for path in paths]
        end, cpu_end = time.perf_counter(), time.process_time()
    error = max(np.abs(a - b).max() / b.max() for (a, _), b in zip(ours, theirs, strict=True))
    if not error < 1e-5:
        raise RuntimeError(f"The projections differ by {error:.1e} of the largest value.")
    row = {
        "stage": "projection to the surface",
        "ours_s": middle - start,
        "peer": "nilearn vol_to_surf, run by run",
        "peer_s": end - middle,
        "agreement": f"largest difference {error:.0e} of the largest value",
        "note": f"{sum(counts)} simulated volumes of {simulator.shape}, reading included; "
        f"CPU time {cpu_middle - cpu_start:.1f} s against {cpu_end - cpu_middle:.1f} s",
    }
    return [row]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two short 4 mm runs")
    parser.add_argument("--nprocs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with threadpool_limits(options.nprocs):
        (row,) = measure(options.quick)
    print(*(f"{key}: {value}" for key, value in row.items()), sep="\n")
    print(f"ratio: {row['peer_s'] / row['ours_s']:.1f}")


if __name__ == "__main__":
    main()
