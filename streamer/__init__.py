"""Streaming graph classification on spectral distances and depth-based similarities."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamer.depth.api import (
        centroid,
        centroid_representation,
        corresponding_vertices,
        depth_representations,
        expansion_subgraphs,
        matched_vertices,
    )
    from streamer.depth.estimator import DepthKernel
    from streamer.errors import Refusal, StreamerError
    from streamer.formats.files import read_graphs
    from streamer.graph import Graph
    from streamer.model.estimator import GraphClassifier
    from streamer.service.client import Client
    from streamer.spectral.api import spectral_distances, spectral_embedding, spectral_histogram
    from streamer.spectral.estimator import FGSD

# Imported on first use, so that `streamer --help` does not pay for numba and scikit-learn.
_HOMES = {
    "Client": "service.client",
    "DepthKernel": "depth.estimator",
    "FGSD": "spectral.estimator",
    "Graph": "graph",
    "GraphClassifier": "model.estimator",
    "Refusal": "errors",
    "StreamerError": "errors",
    "centroid": "depth.api",
    "centroid_representation": "depth.api",
    "corresponding_vertices": "depth.api",
    "depth_representations": "depth.api",
    "expansion_subgraphs": "depth.api",
    "matched_vertices": "depth.api",
    "read_graphs": "formats.files",
    "spectral_distances": "spectral.api",
    "spectral_embedding": "spectral.api",
    "spectral_histogram": "spectral.api",
}

__all__ = [
    "FGSD",
    "Client",
    "DepthKernel",
    "Graph",
    "GraphClassifier",
    "Refusal",
    "StreamerError",
    "centroid",
    "centroid_representation",
    "corresponding_vertices",
    "depth_representations",
    "expansion_subgraphs",
    "matched_vertices",
    "read_graphs",
    "spectral_distances",
    "spectral_embedding",
    "spectral_histogram",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamer' has no attribute {name!r}")
    return getattr(import_module(f"streamer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
