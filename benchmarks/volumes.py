"""Simulated MNI volumes, with the lengths of the English Little Prince runs."""

import gzip
from collections.abc import Sequence
from pathlib import Path

import nibabel
import numpy as np

VOLUMES = (282, 298, 340, 303, 265, 343, 325, 292, 368)
# The planted response is in a ball in the left temporal lobe.
CENTRE, RADIUS = (-55, -25, -5), 20
_LEVELS, _DRAWS = np.linspace(-2, 2, 7), 16


class Simulator:
    """Writes float32 runs whose brain, an ellipsoid, has zeros around it.

    Compressing gigabytes takes minutes, so a run is drawn from about a hundred volumes, each
    compressed once at nibabel's level. Reading it costs what reading any other run would.
    """

    def __init__(self, voxel_mm: float) -> None:
        self.rng = np.random.default_rng(0)
        self.shape = tuple(int(extent / voxel_mm) + 1 for extent in (180, 216, 180))
        self.affine = np.diag([-voxel_mm, voxel_mm, voxel_mm, 1.0])
        self.affine[:3, 3] = 90, -126, -72
        points = nibabel.affines.apply_affine(self.affine, np.indices(self.shape).T).reshape(-1, 3)
        brain = np.linalg.norm((points - (0, -18, 10)) / (76, 96, 76), axis=1) < 1
        ball = np.linalg.norm(points - CENTRE, axis=1) < RADIUS
        noises = self.rng.standard_normal((_DRAWS, len(ball)), np.float32)
        volumes = (brain * (1000 + 10 * (n + level * ball)) for level in _LEVELS for n in noises)
        self.members = [gzip.compress(volume.astype("<f4").tobytes(), 1) for volume in volumes]

    def write(self, path: Path, response: Sequence[float] | np.ndarray) -> Path:
        """``response`` has a value for each volume, in standard deviations of the noise."""
        header = nibabel.Nifti1Header(endianness="<")
        header.set_data_shape((*self.shape, len(response)))
        header.set_data_dtype("<f4")
        header.set_data_offset(352)
        header.set_sform(self.affine, "mni")
        levels = np.abs(np.subtract.outer(response, _LEVELS)).argmin(1)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.write(gzip.compress(header.binaryblock + bytes(4)))
            for member in levels * _DRAWS + self.rng.integers(_DRAWS, size=len(levels)):
                file.write(self.members[member])
        return path
