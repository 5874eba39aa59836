"""Masks and atlases: a whole number at each vertex or voxel, with 0 outside."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from compscore_core.errors import DataError, UsageError, listed

from .projection import projection


@dataclass(frozen=True)
class Regions:
    """``labels`` covers both hemispheres of fsaverage5 (gifti) or fsLR (cifti), or is a volume."""

    source: str
    kind: str
    labels: np.ndarray
    names: dict[int, str] = field(default_factory=dict)
    affine: np.ndarray = field(default_factory=lambda: np.eye(4))

    def only(self, wanted: Sequence[str]) -> "Regions":
        """The named regions. A name without `L_` or `R_` stands for both hemispheres."""
        spellings = {k: {name, re.sub("^[LR]_", "", name)} for k, name in self.names.items()}
        if unknown := set(wanted).difference(*spellings.values()):
            raise UsageError(
                f"{self.source} has no region {listed(sorted(unknown))}. "
                f"It has {listed(self.names.values(), 30)}."
            )
        names = {k: name for k, name in self.names.items() if spellings[k] & set(wanted)}
        return replace(self, labels=self.labels * np.isin(self.labels, list(names)), names=names)

    def on_surface(self, n_vertices: int) -> np.ndarray:
        """A volume mask holds the vertices whose ribbon is mostly inside it."""
        if self.kind == "volume":
            inside = (self.labels > 0).ravel("F").astype(np.float32)
            return (projection(self.labels.shape, self.affine) @ inside >= 0.5).astype(int)
        if len(self.labels) != 2 * n_vertices:
            raise DataError(
                f"{self.source} has {len(self.labels) // 2} vertices a hemisphere, and the "
                f"recording {n_vertices}. Give a file of the same density."
            )
        return self.labels

    def on_grid(self, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
        """A voxel takes the nearest label, or that of the vertex which samples it most."""
        if self.kind == "volume":
            to_own = np.linalg.inv(self.affine) @ affine
            return ndimage.affine_transform(
                self.labels, to_own, output_shape=shape, order=0, mode="grid-constant"
            ).ravel("F")
        weights = projection(shape, affine).tocoo()
        heaviest = np.argsort(-weights.data, kind="stable")
        voxels, first = np.unique(weights.col[heaviest], return_index=True)
        labels = np.zeros(np.prod(shape), int)
        labels[voxels] = self.labels[weights.row[heaviest[first]]]
        return labels

    def has_grid(self, shape: tuple[int, ...], affine: np.ndarray) -> bool:
        return self.labels.shape == shape and np.allclose(self.affine, affine, atol=1e-3)


def grey_matter() -> Regions:
    """The MNI template's, which ships with nilearn."""
    from nilearn.datasets import load_mni152_gm_mask

    image = load_mni152_gm_mask()
    return Regions("The grey-matter mask", "volume", np.asarray(image.dataobj), {}, image.affine)
