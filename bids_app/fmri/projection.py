"""Projecting MNI volumes to fsaverage5, as one sparse matrix for all volumes of a grid.

This is approximate. fsaverage is taken to lie in MNI space as it is, and a template's ribbon
misses part of any one person's cortex.
"""

import itertools

import numpy as np
from scipy import sparse

from .meshes import fsaverage5

_DEPTHS = 10


def projection(shape: tuple[int, ...], affine: np.ndarray) -> sparse.csr_array:
    """(vertices, voxels in the file's order): trilinear samples from pial to white, averaged.

    A vertex with no sample inside the volume has an empty row.
    """
    pial, white = fsaverage5("pial")[0], fsaverage5("white")[0]
    points = pial + np.linspace(0, 1, _DEPTHS)[:, None, None] * (white - pial)
    inverse = np.linalg.inv(affine)
    points = points @ inverse[:3, :3].T + inverse[:3, 3]
    inside = ((points >= 0) & (points <= np.subtract(shape, 1))).all(2)
    vertex, points = np.nonzero(inside)[1], points[inside]
    corner, last = points.astype(int), np.subtract(shape, 1)
    share = 1 / inside.sum(0)[vertex]
    weights, voxels = [], []
    for step in itertools.product((0, 1), repeat=3):
        weights.append(share * (1 - np.abs(points - corner - step)).prod(1))
        voxel = np.minimum(corner + step, last)
        voxels.append(np.ravel_multi_index(tuple(voxel.T), shape, order="F"))
    entries = (np.concatenate(weights), (np.tile(vertex, 8), np.concatenate(voxels)))
    matrix = sparse.csr_array(entries, (len(pial), int(np.prod(shape))), np.float32)
    matrix.eliminate_zeros()
    return matrix
