"""Reading any kind of scan as a time × location array."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from scipy import sparse

from compscore_core.errors import DataError, UsageError
from compscore_core.tables import Table, read_table

from .images import cortex_columns, reading
from .locations import Locations
from .meshes import FSAVERAGE5
from .projection import projection
from .regions import Regions, grey_matter
from .scans import Scan, Source

log = logging.getLogger("compscore")

_VOLUMES_AT_ONCE = 16


@dataclass(frozen=True)
class _Reduction:
    """Each location is a weighted mean, ``matrix`` (locations, used), of the ``used`` points."""

    locations: Locations
    used: np.ndarray
    matrix: sparse.csr_array

    @classmethod
    def of(cls, locations: Locations, matrix: sparse.csr_array) -> "_Reduction":
        used = np.unique(matrix.indices)
        return cls(locations, used, matrix[:, used])

    def apply(self, values: np.ndarray) -> np.ndarray:
        """(volumes, used) to (volumes, locations). Points that are NaN throughout add nothing."""
        values[:, np.isnan(values).all(0)] = 0
        return (self.matrix @ values.T).T


class Recordings:
    """Reads one source's scans within a mask, or by an atlas's parcels."""

    def __init__(
        self, source: Source, mask: Regions | None, atlas: Regions | None, voxels: bool
    ) -> None:
        self.source, self.mask, self.atlas, self.voxels = source, mask, atlas, voxels
        self._grids: dict[tuple, _Reduction] = {}
        if source.kind == "parcels" and mask:
            raise UsageError("Parcel time series take no mask. Pass --mask cortex.")
        if source.kind != "volume":
            return
        own = atlas or (mask if voxels else None)
        if not source.is_mni and not (own and own.kind == "volume"):
            raise DataError(
                f"The volumes are in {source.label} space, so they cannot be projected to "
                "fsaverage or meet a template. Preprocess them into fsaverage5 or an MNI space, "
                "or give an image in their own space with --atlas, or with --mask and --voxels."
            )
        if voxels:
            self.mask = mask or grey_matter()
        elif not atlas:
            log.info("Projecting from %s to fsaverage5, which is approximate.", source.label)

    def files(self, scan: Scan) -> list[Path]:
        """Those that are needed: a mask may leave out a whole hemisphere."""
        scan.check()
        if self.source.kind != "gifti":
            return [scan.file.path]
        return list(self._hemispheres(scan).values())

    def n_volumes(self, scan: Scan) -> int:
        path = self.files(scan)[0]
        if self.source.kind == "parcels":
            return len(_parcel_table(path).cells)
        with reading(path):
            if self.source.kind == "gifti":
                # Parsing the whole file takes seconds, and its first tag has the count.
                with path.open("rb") as file:
                    match = re.search(rb'NumberOfDataArrays="(\d+)"', file.read(4096))
                return count if match and (count := int(match[1])) > 1 else len(_gifti(path))
            shape = nibabel.load(path).shape
        if self.source.kind == "volume" and len(shape) != 4:
            raise DataError(f"{path} has the shape {shape}, so it is not a series of volumes.")
        return shape[0 if self.source.kind == "cifti" else 3]

    def read(self, scan: Scan) -> tuple[np.ndarray, Locations]:
        path = self.files(scan)[0]
        if self.source.kind == "parcels":
            table = _parcel_table(path)
            series = np.column_stack([table.numbers(name) for name in table.cells])
            return series, Locations("parcels", self.source.label, table.cells.columns)
        if self.source.kind == "volume":
            return self._read_volumes(path)
        if self.source.kind == "cifti":
            with reading(path):
                image = nibabel.load(path)
                columns, ids, size = cortex_columns(image, path)
                series = np.asarray(image.dataobj, np.float32)[:, columns]
        else:
            sides = self._hemispheres(scan)
            parts = [_gifti(file) for file in sides.values()]
            if len({len(part) for part in parts}) > 1:
                raise DataError(
                    f"The hemispheres of {scan.name} differ in their number of volumes."
                )
            series, size = np.hstack(parts), FSAVERAGE5
            ids = np.concatenate([side * size + np.arange(size) for side in sides])
        reduction = self._on_surface(self.source.kind, ids, size)
        return reduction.apply(series[:, reduction.used]), reduction.locations

    def _hemispheres(self, scan: Scan) -> dict[int, Path]:
        wanted = np.ones(2, bool)
        if regions := self.mask or self.atlas:
            wanted = regions.on_surface("gifti", FSAVERAGE5).reshape(2, -1).any(1)
        if any(file.entities.get("hemi") not in ("L", "R") for file in scan.files):
            raise DataError(f"{scan.file.path} needs hemi-L or hemi-R in its name.")
        sides = {"LR".index(file.entities["hemi"]): file.path for file in scan.files}
        if not (needed := {side: path for side, path in sides.items() if wanted[side]}):
            raise DataError(f"{scan.name} has no file for the hemisphere that the mask is in.")
        return needed

    def _read_volumes(self, path: Path) -> tuple[np.ndarray, Locations]:
        """A few volumes at a time: a whole 2 mm run takes gigabytes."""
        with reading(path):
            image = nibabel.load(path, keep_file_open=True)
        key = (image.shape[:3], image.affine.tobytes())
        if key not in self._grids:
            self._grids[key] = self._on_grid(image.shape[:3], image.affine)
        reduction, parts = self._grids[key], []
        with reading(path):
            for start in range(0, image.shape[3], _VOLUMES_AT_ONCE):
                block = image.dataobj[..., start : start + _VOLUMES_AT_ONCE].T
                values = block.reshape(len(block), -1).take(reduction.used, axis=1)
                parts.append(reduction.apply(values.astype(np.float32)))
        return np.vstack(parts), reduction.locations

    def _on_surface(self, kind: str, ids: np.ndarray, size: int) -> _Reduction:
        mask, atlas = (
            r.on_surface(kind, size)[ids] if r else None for r in (self.mask, self.atlas)
        )
        space = "fsaverage5" if kind == "gifti" else self.source.label
        return self._select(Locations(kind, space, pd.Index(ids), {"Vertices": size}), mask, atlas)

    def _on_grid(self, shape: tuple[int, ...], affine: np.ndarray) -> _Reduction:
        if not (self.voxels or (self.atlas and self.atlas.kind == "volume")):
            surface = self._on_surface("gifti", np.arange(2 * FSAVERAGE5), FSAVERAGE5)
            matrix = surface.matrix @ projection(shape, affine)[surface.used]
            return _Reduction.of(surface.locations, matrix)
        mask, atlas = (r.on_grid(shape, affine) if r else None for r in (self.mask, self.atlas))
        grid = {"Shape": list(shape), "Affine": affine.tolist()}
        voxels = Locations("volume", self.source.label, pd.RangeIndex(np.prod(shape)), grid)
        return self._select(voxels, mask, atlas)

    def _select(
        self, points: Locations, mask: np.ndarray | None, atlas: np.ndarray | None
    ) -> _Reduction:
        inside = np.ones(len(points), bool)
        for labels in (mask, atlas):
            inside &= labels is None or labels > 0
        used = np.flatnonzero(inside)
        if not len(used):
            raise DataError("The mask or atlas covers none of the recording. Check their spaces.")
        if self.atlas is None or atlas is None:
            chosen = Locations(points.kind, points.space, pd.Index(points.ids[used]), points.grid)
            return _Reduction(chosen, used, sparse.eye_array(len(used), dtype="f4", format="csr"))
        labels, parcel, sizes = np.unique(atlas[used], return_inverse=True, return_counts=True)
        names = pd.Index([self.atlas.names[label] for label in labels])
        if names.has_duplicates:
            raise DataError(
                f"{self.atlas.source} names two regions {names[names.duplicated()][0]}."
            )
        means = sparse.csr_array((1 / sizes[parcel], (parcel, np.arange(len(used)))), dtype="f4")
        return _Reduction(Locations("parcels", self.source.label, names), used, means)


def _gifti(path: Path) -> np.ndarray:
    """(volumes, fsaverage5's vertices)."""
    with reading(path):
        series = np.column_stack([array.data for array in nibabel.load(path).darrays])
    if len(series) not in (FSAVERAGE5, 40962, 163842):
        raise DataError(f"{path} has {len(series)} vertices, so it is not on fsaverage5 or finer.")
    return series[:FSAVERAGE5].T.astype(np.float32)


def _parcel_table(path: Path) -> Table:
    table = read_table(path)
    if any(re.fullmatch(r"-?\d*[.,]\d+([eE].*)?|unnamed\d+", name) for name in table.cells):
        raise DataError(
            f"{path} needs a first row that names every parcel, and no column of row numbers."
        )
    return table
