"""Checks that no two connected graphs of 8 nodes have the same multiset of distances.

python -m benchmarks.uniqueness
"""

from collections import Counter
from itertools import pairwise

from benchmarks.common import DATA, print_table
from streamer import read_graphs
from streamer.formats.objects import as_batch
from streamer.graph import Batch
from streamer.spectral.histograms import histograms


def collisions(batch: Batch, kind: str, bin_width: float = 1e-7) -> int:
    """The number of pairs of graphs with the same histogram."""
    found = histograms(batch, kind, bin_width)
    groups = Counter((found.bins[a:b].tobytes(), found.counts[a:b].tobytes()) for a, b in pairwise(found.pointers))
    return sum(size * (size - 1) // 2 for size in groups.values())


def main() -> None:
    batch = as_batch(read_graphs(DATA / "formats" / "graph8c.g6").graphs)
    widths = (1e-7, 1e-5, 1e-4, 1e-3, 1e-2)
    print_table(
        ("distance", "graphs", *(f"colliding pairs at bin width {width:g}" for width in widths)),
        (
            (kind, f"{batch.n_graphs:,}", *(collisions(batch, kind, width) for width in widths))
            for kind in ("harmonic", "biharmonic")
        ),
    )


if __name__ == "__main__":
    main()
