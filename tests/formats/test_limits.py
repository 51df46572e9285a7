"""Each refusal here takes little memory, whatever the input claims."""

import gzip
import io
import tracemalloc
from itertools import islice

import numpy as np
import pytest

from streamer import StreamerError, read_graphs
from streamer.formats.protobuf import GraphMessage
from tests.formats.fuzz import READERS, fuzz
from tests.formats.writers import zipped

BILLION = 10**9
ENTITIES = '<!DOCTYPE graphml [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><graphml><graph><node id="&b;"/></graph></graphml>'
V3000 = f"\n\n\n  0  0  0  0  0  0  0  0  0  0999 V3000\nM  V30 BEGIN CTAB\nM  V30 COUNTS {BILLION} 0 0 0 0\nM  END\n"


def npz(**arrays):
    stream = io.BytesIO()
    np.savez_compressed(stream, **arrays)
    return stream.getvalue()


def claimed_array():
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": (10**5, 10**5)})
    return zipped({"a.npy": stream.getvalue()})


CASES = {
    "nodes.mtx": (f"%%MatrixMarket matrix coordinate pattern general\n{BILLION} {BILLION} 0\n", "limit is 20,000,000"),
    "lone.mtx": ("%%MatrixMarket matrix coordinate pattern general\n19000000 19000000 1\n1 2\n", "claims 19,000,000"),
    "entries.mtx": ("%%MatrixMarket matrix coordinate pattern general\n19000000 19000000 19000000\n", "promises"),
    "dense.mtx": ("%%MatrixMarket matrix array real general\n9000 9000\n1\n", "promises"),
    "nodes.graph": (f"{BILLION} 1\n2\n1\n", "limit is 20,000,000"),
    "lone.graph": ("19000000 1\n2\n1\n", "claims"),
    "nodes.s6": (":~~?zekg?\n", "limit is 20,000,000"),
    "lone.s6": (":~~??~~~~\n", "claims"),
    "nodes.g6": ("~~??~~~~\n", "takes"),
    "nodes.pb": (GraphMessage(node_count=BILLION).SerializeToString(), "limit is 20,000,000"),
    "nodes.npz": (npz(format=b"coo", shape=(BILLION, BILLION), row=[0], col=[1], data=[1]), "limit is 20,000,000"),
    "array.npz": (claimed_array(), "claims more data"),
    "pointers.npz": (npz(format=b"csr", shape=(2, 2), indptr=[0, 99, 0], indices=[1], data=[1]), "pointers decrease"),
    "pickle.npz": (npz(a=np.array([[{}]], object)), "pickle"),
    "atoms.mol": (V3000, "claims more atoms"),
    "graphs.zip": (zipped({"S_A.txt": "", "S_graph_indicator.txt": f"{BILLION}\n"}), "names graph 1,000,000,000"),
    "entities.graphml": (ENTITIES, "entities are not expanded"),
    "external.graphml": ('<!DOCTYPE graphml [<!ENTITY e SYSTEM "absent.txt">]><graphml>&e;</graphml>', "not expanded"),
    "deep.graphml": ("<graphml>" + "<a>" * 100_000, "nested deeper"),
    "deep.gml": ("a [ " * 100_000, "nested deeper"),
    "deep.json": ('{"x": ' * 100_000, "nested deeper"),
}


def peak_bytes(read):
    """Of the second call, since the first may import and compile."""
    read()
    tracemalloc.start()
    try:
        read()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def refusing(path, words):
    def read():
        with pytest.raises(StreamerError, match=words):
            read_graphs(path)

    return read


@pytest.mark.parametrize("name", CASES)
def test_claims(name, save):
    data, words = CASES[name]
    assert peak_bytes(refusing(save(name, data), words)) < 8 << 20


@pytest.mark.parametrize(("name", "text"), [("g.txt", f"0 {10**15}\n"), ("g.json", f'{{"edges": [[0, {10**15}]]}}')])
def test_a_large_name_is_only_a_name(name, text, save):
    path = save(name, text)
    assert read_graphs(path).graphs[0].n_nodes == 2
    assert peak_bytes(lambda: read_graphs(path)) < 8 << 20


@pytest.mark.parametrize("name", ["g.json", "g.jsonl", "g.gml", "g.csv", "g.mtx", "g.sdf", "g.s6"])
def test_decompression_stops_at_the_limit(name, save, monkeypatch):
    monkeypatch.setattr("streamer.formats.limits.ALWAYS_EXPANDED", 1 << 20)
    path = save(f"{name}.gz", gzip.compress(b" " * (4 << 20)) * 10)
    assert peak_bytes(refusing(path, "once decompressed")) < 20 << 20


def test_a_file_past_the_limit_is_not_read(tmp_path):
    path = tmp_path / "g.gml"
    with path.open("wb") as file:
        file.truncate(2 << 30)
    assert peak_bytes(refusing(path, "limit of 1,073,741,824 bytes")) < 8 << 20


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize("reader", READERS)
def test_a_little_fuzzing(reader, tmp_path):
    assert set(islice(fuzz(reader, tmp_path, seed=0), 400)) == {True, False}
