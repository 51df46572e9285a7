"""Choosing the reference graphs, and the shapes that mark out the training domain."""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from streamer.depth.representations import represent
from streamer.graph import Batch
from streamer.model.groups import even_sample
from streamer.model.neighbourhood import LAYERS, ROOTS, SHAPE_MEASURES, Neighbourhood

N_REFERENCES = 32
_KNOWN_SHAPES = 256
_LEAST_UNIT = 0.05  # so that a measure that never varied in training does not make every other graph strange
_MOST_POOLED = 4096


def choose_references(
    prepared: Batch, classes: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, Neighbourhood, np.ndarray]:
    """References that cover each class's shapes, their neighbourhood, and how strange unseen graphs are."""
    pool = even_sample(classes, _MOST_POOLED)
    pooled, ones = prepared.take(pool), np.ones(SHAPE_MEASURES, np.float32)
    shapes = (
        Neighbourhood(represent(pooled.span(0, 1), LAYERS, ROOTS, np.float32), ones[None], ones).locate(pooled).shapes
    )
    units = np.maximum(shapes.std(axis=0), _LEAST_UNIT).astype(np.float32)
    points = (shapes / units).astype(np.float64)

    quotas = np.bincount(classes[pool][even_sample(classes[pool], max(N_REFERENCES, classes.max() + 1))])
    members = [np.flatnonzero(classes[pool] == option) for option in range(len(quotas))]
    chosen = pool[np.concatenate([own[_cover(points[own], quota)] for own, quota in zip(members, quotas, strict=True)])]
    known = _cover(points, _KNOWN_SHAPES)
    neighbourhood = Neighbourhood(represent(prepared.take(chosen), LAYERS, ROOTS, np.float32), shapes[known], units)

    distances = np.linalg.norm(points[:, None] - points[known], axis=2)
    distances[groups[pool][:, None] == groups[pool][known]] = np.inf
    return chosen, neighbourhood, distances.min(axis=1)


def _cover(points: np.ndarray, count: int) -> np.ndarray:
    """`count` positions, or all, spread over the points."""
    if count >= len(points):
        return np.arange(len(points))
    seeds = kmeans_plusplus(points, count, random_state=0)[1]
    # Where points coincide, seeds repeat.
    return np.array(list(dict.fromkeys([*seeds.tolist(), *range(count)]))[:count])
