"""Von Neumann entropies of the subgraphs within 1, 2, ... steps of a vertex.

The density matrix of a subgraph is its normalised Laplacian over its number of vertices.
"""

import numpy as np
from scipy import sparse, special

from streamer.errors import Refusal

MOST_EXACT_NODES = 1000


def von_neumann_layers(adjacency: sparse.csr_array, roots: np.ndarray, layers: int, quadratic: bool) -> np.ndarray:
    entropy = _quadratic_entropy if quadratic else _exact_entropy
    known: dict[bytes, float] = {}  # deep subgraphs of different roots are mostly the same few
    out = np.zeros((len(roots), layers))
    for row, root in enumerate(roots):
        inside = np.arange(adjacency.shape[0]) == root
        for layer in range(layers):
            inside |= adjacency @ inside > 0
            key = np.packbits(inside).tobytes()
            if key not in known:
                known[key] = entropy(adjacency, inside) if inside.sum() > 1 else 0.0
            out[row, layer] = known[key]
    return out


def _exact_entropy(adjacency: sparse.csr_array, inside: np.ndarray) -> float:
    """-trace(rho log rho)."""
    members = np.flatnonzero(inside)
    if len(members) > MOST_EXACT_NODES:
        raise Refusal(
            "too_large",
            f"an expansion subgraph has {len(members):,} nodes; the exact von Neumann entropy takes "
            f"{MOST_EXACT_NODES:,}. Use fewer layers or entropy='von_neumann_quadratic'",
        )
    subgraph = adjacency[members][:, members].toarray()
    scale = subgraph.sum(axis=1) ** -0.5
    eigenvalues = 1 - np.linalg.eigvalsh(subgraph * np.outer(scale, scale))
    return float(special.entr(eigenvalues.clip(0) / len(members)).sum())


def _quadratic_entropy(adjacency: sparse.csr_array, inside: np.ndarray) -> float:
    """1 - trace(rho^2) = 1 - 1/n - sum over ordered neighbours u, v of 1 / (n^2 d(u) d(v))."""
    n = inside.sum()
    inverse_degrees = inside / (adjacency @ inside).clip(1)
    return float(1 - 1 / n - inverse_degrees @ (adjacency @ inverse_degrees) / n**2)
