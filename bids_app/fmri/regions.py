"""Masks and atlases: a whole number at each vertex or voxel, with 0 outside."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from compscore_core.errors import DataError, MissingInputError, UsageError, listed
from compscore_core.tables import read_table

from .images import cortex_columns, reading
from .meshes import FSAVERAGE5
from .projection import projection

log = logging.getLogger("compscore")

# Gao et al. (2024): the left temporal lobe, IFG, vmPFC, and angular and supramarginal gyri.
_LANGUAGE = {
    "lh.PALS_B12_Lobes.annot": ["LOBE.TEMPORAL"],
    "lh.PALS_B12_Brodmann.annot": [f"Brodmann.{area}" for area in (11, 39, 40, 44, 45)],
}
_NO_REGION = re.compile(r"\?+|unknown|.*medial.?wall.*|corpuscallosum", re.IGNORECASE)
_FSAVERAGE_SIZES = (FSAVERAGE5, 40962, 163842)


@dataclass(frozen=True)
class Regions:
    """``labels`` covers both hemispheres of fsaverage5 or fsLR, or is a 3-D image."""

    source: str
    kind: str
    labels: Any
    names: dict[int, str]

    def on_surface(self, kind: str, n_vertices: int) -> np.ndarray:
        """A volume mask holds the vertices whose ribbon is mostly inside it."""
        if self.kind == "volume" and kind == "gifti":
            inside = (np.asarray(self.labels.dataobj) != 0).ravel("F")
            return (projection(self.labels.shape, self.labels.affine) @ inside >= 0.5).astype(int)
        if self.kind != kind or len(self.labels) != 2 * n_vertices:
            raise UsageError(f"{self.source} is not on the recordings' surface. Give one that is.")
        return self.labels

    def on_grid(self, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
        """A voxel takes the nearest label, or that of the vertex which samples it most."""
        if self.kind == "gifti":
            weights = projection(shape, affine).tocsc()
            return self.labels[weights.argmax(axis=0)] * (np.diff(weights.indptr) > 0)
        from nilearn.image import resample_img

        resampled = resample_img(self.labels, affine, shape, "nearest")
        return np.asarray(resampled.dataobj).astype(int).ravel("F")


def language_mask(subjects_dir: Path | None, roots: Sequence[Path]) -> Regions:
    """From --fs-subjects-dir, or else fMRIPrep's FreeSurfer folder, or else MNE's download."""
    places = ("sourcedata/freesurfer", "derivatives/freesurfer", "../freesurfer")
    nearby = [root / place / "fsaverage" for root in roots for place in places]
    found = [
        f
        for f in nearby
        if all(
            (f / "label" / name).is_symlink() or (f / "label" / name).exists() for name in _LANGUAGE
        )
    ]
    fsaverage = subjects_dir / "fsaverage" if subjects_dir else found[0] if found else _fetch()
    inside = np.zeros(2 * FSAVERAGE5, bool)
    for name, wanted in _LANGUAGE.items():
        inside |= _choose(read_regions(fsaverage / "label" / name), wanted).labels > 0
    log.info("The language mask has %d vertices, from %s.", inside.sum(), fsaverage)
    return Regions("The language mask", "gifti", inside.astype(int), {})


def _fetch() -> Path:
    from mne.datasets import fetch_fsaverage

    try:
        return Path(fetch_fsaverage(verbose="error"))
    except (OSError, RuntimeError, ValueError) as error:
        raise MissingInputError(
            "--mask language needs fsaverage's PALS-B12 labels, and downloading them failed "
            f"({type(error).__name__}). Give a FreeSurfer subjects folder with --fs-subjects-dir."
        ) from None


def grey_matter() -> Regions:
    """The MNI template's, which ships with nilearn."""
    from nilearn.datasets import load_mni152_gm_mask

    return Regions("The grey-matter mask", "volume", load_mni152_gm_mask(resolution=2), {})


def read_regions(path: Path, wanted: Sequence[str] = (), both_sides: bool = False) -> Regions:
    """Read a label, annot, GIFTI, CIFTI or NIfTI file, keeping only the ``wanted`` regions.

    With ``both_sides``, the other hemisphere's file is read too, if it lies beside this one.
    """
    with reading(path):
        if path.suffix in (".label", ".annot", ".gii"):
            regions = _surface_regions(path, both_sides)
        else:
            regions = _image_regions(path)
    return _choose(regions, wanted) if wanted else regions


def _choose(regions: Regions, wanted: Sequence[str]) -> Regions:
    known = {name.removeprefix("L_").removeprefix("R_") for name in regions.names.values()}
    if unknown := set(wanted) - known - set(regions.names.values()):
        raise UsageError(
            f"{regions.source} has no region {listed(sorted(unknown))}. "
            f"It has {listed(regions.names.values(), 30)}."
        )
    names = {
        k: n for k, n in regions.names.items() if n in wanted or re.sub("^[LR]_", "", n) in wanted
    }
    values = np.asarray(getattr(regions.labels, "dataobj", regions.labels))
    labels = values * np.isin(values, list(names))
    if regions.kind == "volume":
        labels = nibabel.Nifti1Image(labels, regions.labels.affine)
    return Regions(regions.source, regions.kind, labels, names)


def _surface_regions(path: Path, both_sides: bool) -> Regions:
    marks = [("lh.", "rh."), ("hemi-L", "hemi-R"), (".L.", ".R.")]
    found = [(pair, side) for pair in marks for side in (0, 1) if pair[side] in path.name]
    if len({side for _, side in found}) != 1:
        raise DataError(f"Cannot tell the hemisphere of {path}. Start its name with lh. or rh.")
    pair, own = found[0]
    labels, names = np.zeros((2, FSAVERAGE5), int), {}
    for side in (0, 1):
        file = path.with_name(path.name.replace(pair[own], pair[side], 1))
        if side == own or (both_sides and (file.exists() or file.is_symlink())):
            with reading(file):
                values, own_names = _hemisphere(file)
            base = labels.max()
            labels[side] = np.where(values > 0, values + base, 0)
            names |= {k + base: f"{'LR'[side]}_{name}" for k, name in own_names.items()}
    return Regions(str(path), "gifti", labels.ravel(), names)


def _hemisphere(path: Path) -> tuple[np.ndarray, dict[int, str]]:
    if path.suffix == ".label":
        inside = np.isin(np.arange(FSAVERAGE5), nibabel.freesurfer.read_label(path))
        return inside.astype(int), {1: path.stem.removeprefix("lh.").removeprefix("rh.")}
    if path.suffix == ".annot":
        values, _, raw = nibabel.freesurfer.read_annot(path)
        values, names = values + 1, {k + 1: name.decode() for k, name in enumerate(raw)}
    else:
        image = nibabel.load(path)
        values, names = image.darrays[0].data, image.labeltable.get_labels_as_dict()
    if len(values) not in _FSAVERAGE_SIZES:
        raise DataError(f"{path} has {len(values)} vertices, so it is not on fsaverage5 or finer.")
    return _named(values[:FSAVERAGE5], names, path)


def _image_regions(path: Path) -> Regions:
    image = nibabel.load(path)
    if isinstance(image, nibabel.Cifti2Image):
        columns, ids, size = cortex_columns(image, path)
        values = np.zeros(2 * size)
        values[ids] = np.asarray(image.dataobj)[0, columns]
        table = getattr(image.header.get_axis(0), "label", [{}])[0]
        return Regions(
            str(path), "cifti", *_named(values, {k: v[0] for k, v in table.items()}, path)
        )
    image = nibabel.squeeze_image(image)
    if image.ndim != 3:
        raise DataError(f"{path} has the shape {image.shape}. A mask or an atlas is one 3-D image.")
    names = {}
    if (listing := path.with_name(path.name.partition(".nii")[0] + ".tsv")).exists():
        table = read_table(listing, ["index"])
        indices, texts = table.numbers(table.require("index")), table.texts(table.require("name"))
        names = dict(zip(indices.astype(int).tolist(), texts, strict=True))
    values, names = _named(np.asarray(image.dataobj), names, path)
    return Regions(str(path), "volume", nibabel.Nifti1Image(values, image.affine), names)


def _named(
    values: np.ndarray, names: dict[int, str], path: Path
) -> tuple[np.ndarray, dict[int, str]]:
    """Whole labels, without those that name no region. A label with no name goes by its number."""
    values = np.nan_to_num(values)
    if np.abs(values - values.round()).max() > 1e-3:
        raise DataError(f"{path} holds fractions. Threshold it, so that it holds whole numbers.")
    values = values.round().astype(np.int32)
    names = {k: names.get(k) or str(k) for k in np.unique(values[values > 0]).tolist()}
    names = {k: name for k, name in names.items() if not _NO_REGION.fullmatch(name)}
    return values * np.isin(values, list(names)), names
