"""How much one record may take. The limits on nodes and edges are in graph.py."""

from streamer.errors import Refusal
from streamer.graph import check_size

MAX_RECORD_BYTES = 1 << 30
MAX_EXPANSION = 200  # of compressed data, once it has grown past ALWAYS_EXPANDED bytes
ALWAYS_EXPANDED = 64 << 20
MAX_NESTING = 100
MAX_UNLISTED_NODES = 100_000
MAX_ATOMS = 10_000
MAX_RINGS = 1_000
MAX_SMILES_CHARACTERS = 100_000
MAX_MOLFILE_BYTES = 16 << 20


def expansion_limit(compressed_bytes: int) -> int:
    return min(MAX_RECORD_BYTES, max(ALWAYS_EXPANDED, MAX_EXPANSION * compressed_bytes))


def too_many_bytes(limit: int) -> Refusal:
    cause = "" if limit == MAX_RECORD_BYTES else " once decompressed; if that is right, decompress it first"
    return Refusal("too_large", f"the record is over the limit of {limit:,} bytes{cause}")


def too_deep() -> Refusal:
    return Refusal("too_large", f"the record is nested deeper than the limit of {MAX_NESTING} levels")


def check_claim(n_nodes: int, n_edges: int) -> None:
    """For formats in which a few bytes can claim any number of nodes."""
    check_size(n_nodes, n_edges)
    if n_nodes > 2 * n_edges + MAX_UNLISTED_NODES:
        raise Refusal(
            "too_large",
            f"the graph claims {n_nodes:,} nodes but has {n_edges:,} edges; "
            f"the limit is {MAX_UNLISTED_NODES:,} nodes more than the edges have ends",
        )
