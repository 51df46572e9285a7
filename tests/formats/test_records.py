"""Files that hold many records, and their classes."""

import gzip
import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import pytest

from streamer import StreamerError, read_graphs
from streamer.formats.files import CHUNK_RECORDS, read_records
from streamer.formats.messages import decode_messages
from streamer.formats.options import ReadOptions
from tests.formats.reference import plain
from tests.formats.writers import WRITERS, sd_file, tu_files, zipped

GRAPHS = [nx.path_graph(3), nx.empty_graph(1), nx.cycle_graph(4)]


def summary(data):
    return list(zip(data.ids, data.labels, [graph.n_nodes for graph in data.graphs], strict=True))


def labels(path, **options):
    return [label for part in read_records(path, ReadOptions(**options), labelled=True) for label in part.labels]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "name,smiles,active\ncafé,CCO,1\nb,c1ccccc1,0\n"),
        (
            "m.CSV",
            '\ufeffSMILES export;;\r\n\r\n Name ; SMILES ; Active\r\n"café" ; CCO ; 1\r\n;;\r\nb;c1ccccc1;0;\r\n',
        ),
        ("m.csv", 'ID,note,logP,Canonical_SMILES,y\rcafé,"a, ""b""\rc","0,5",CCO,1\rb,"a, ""b""\rc",1.5,c1ccccc1,0'),
        ("m.tsv", "mol\tname\tactive\nCCO\tcafé\t1\nmol\tname\tactive\nc1ccccc1 |c:0|\tb\t0\n"),
        ("m.csv", "name,drug,active\ncafé,CCO,1\nb,c1ccccc1,0\n"),
        ("m.txt", "smiles name active\nCCO café 1\nc1ccccc1 b 0\n"),
        ("m.smi", "SMILES Name active\nCCO café 1\n\nc1ccccc1 b 0\n"),
        ("m.smi", "# note\nCCO\tcafé\t1\nc1ccccc1\tb\t0\n"),
        ("m.jsonl", '{"id": "café", "smiles": "CCO", "label": 1}\n\n{"id": "b", "smiles": "c1ccccc1", "label": "0"}'),
        ("m.json", '{"id": "café", "smiles": "CCO", "label": 1}\n{"id": "b", "smiles": "c1ccccc1", "label": "0"}'),
        ("m.json", '[{"id": "café", "smiles": "CCO", "label": 1},\n{"id": "b", "smiles": "c1ccccc1", "label": 0}]'),
        (
            "m.sdf",
            sd_file([("CCO", "café", {"y": 1, "logP": 0.5}), ("c1ccccc1", "", {"ID": "b", "y": 0, "logP": 1.5})]),
        ),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_molecules_as_people_save_them(name, text, save):
    options = {"label_column": "3"} if text[:1] == "#" else {}
    data = text if isinstance(text, bytes) else text.encode()
    for path in (save(name, data), save(f"{name}.gz", gzip.compress(data))):
        assert summary(read_graphs(path, **options)) == [("café", "1", 3), ("b", "0", 6)]


@pytest.mark.parametrize("name", ["m.smi", "m.txt"])
def test_smiles_and_names_are_never_an_edge_list(name, outcomes):
    assert outcomes(name, "CCO ethyl alcohol\nCC(=O)O acid\nCCCC\n") == [
        (1, "ethyl alcohol", 3),
        (2, "acid", 4),
        (3, None, 4),
    ]


@pytest.mark.parametrize("block_bytes", [5, 1 << 20])
def test_a_bad_row_has_its_line_and_costs_no_other(outcomes, monkeypatch, block_bytes):
    monkeypatch.setattr("streamer.formats.source.BLOCK_BYTES", block_bytes)
    rows = [
        "name,smiles",
        "a,not_a_smiles",
        '"b\nb",CC',
        "1,2-c,CCC",
        "d,",
        '"e,CCCC',
        "f,CCCCC",
        '"g",C',
        '"h,C',
        "i,CC",
    ]
    found = outcomes("m.csv", "\n".join(rows))
    assert [(line, count) for line, _, count in found if isinstance(count, int)] == [(3, 2), (8, 5), (9, 1), (11, 2)]
    assert [line for line, _, count in found if isinstance(count, str)] == [2, 5, 6, 7, 10]


def test_read_graphs_tells_of_refused_records(save):
    with pytest.warns(UserWarning, match="1 of 2 records are refused.*line 2: unclosed ring"):
        data = read_graphs(save("m.smi", "CC a\nC1C b\n"))
    assert (data.ids, [refused[:2] for refused in data.refused]) == (["a"], [(2, "b")])


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_sd_records_with_empty_titles(ending, outcomes):
    data = sd_file([("C" * size, "", {"note": "x"}) for size in (1, 2, 3, 4)]).replace(b"\n", ending)
    assert [count for _, _, count in outcomes("m.sdf", data)] == [1, 2, 3, 4]
    assert [count for _, _, count in outcomes("m.sdf", data.lstrip().replace(b"$$$$", b"$$$$" + ending))] == [
        1,
        2,
        3,
        4,
    ]


def test_a_latin_1_byte_in_an_sd_property(save):
    data = sd_file([("CCO", "a", {"by": "?", "y": 1}), ("C", "b", {"by": "?", "y": 0})]).replace(b"?", b"M\xfcller")
    assert summary(read_graphs(save("m.sdf", data))) == [("a", "1", 3), ("b", "0", 1)]


def test_a_broken_sd_record_costs_no_other(outcomes):
    good = sd_file([("CCl", "good", {})])
    found = outcomes("m.sdf", good + good.replace(b"Cl", b"Xx") + good[:60] + b"\n$$$$\n" + good + good[:-5] * 2)
    assert [count == 2 for _, _, count in found] == [True, False, False, True, False]
    assert found[1][0] == good.count(b"\n") + 1


def test_the_class_column(save):
    table = save("m.csv", "n,smiles,a,b,logP\n" + "".join(f"{i},C,{i % 2},{'xy'[i % 2]},{i}.5\n" for i in range(9)))
    with pytest.raises(StreamerError, match="several columns could hold the class: 'a', 'b'; choose"):
        labels(table)
    with pytest.warns(UserWarning, match="label_column="):
        assert read_graphs(table).labels == [None] * 9
    assert labels(table, label_column="B")[:2] == labels(table, label_column="4")[:2] == ["x", "y"]
    with pytest.raises(StreamerError, match="'c' is not among the columns: 'n', 'smiles'"):
        labels(table, label_column="c")


def test_missing_and_doubtful_classes(save):
    assert labels(save("m.csv", "smiles,y\nC,1.0\nC,\nC,NA\nC,0.0\n")) == ["1.0", None, None, "0.0"]
    assert labels(save("m.csv", "smiles,region\nC,EU\nC,NA\n")) == ["EU", "NA"]
    assert labels(save("m.csv", "smiles,logS\nC,1.5\nC,2.25\n")) == ["1.5", "2.25"]
    lines = '{"smiles": "C", "label": true, "y": 1.0}\n{"smiles": "C", "label": null}'
    assert labels(save("m.jsonl", lines)) == ["true", None]
    assert labels(save("m.jsonl", lines), label_column="y") == ["1.0", None]
    with pytest.raises(StreamerError, match="'Active' and 'active'"):
        labels(save("m.csv", "smiles,class\nC,Active\nC,active\nC,no\n"))
    with pytest.raises(StreamerError, match="no record has a class"):
        labels(save("m.csv", "smiles\nC\n"))
    assert next(read_records(save("m.csv", "smiles\nC\n"), labelled=True, needs_labels=False)).labels == [None]


def test_two_columns_of_smiles(save):
    table = save("m.csv", "parent_smiles,salt_smiles\nCC,CC.Cl\n")
    with pytest.raises(StreamerError, match="--smiles-column"):
        read_graphs(table)
    assert read_graphs(table, smiles_column="Salt_SMILES").graphs[0].n_nodes == 3


def test_tu_folder_zip_and_any_order(save, tmp_path):
    files = tu_files(GRAPHS, [-1, 1, 1])
    for name, data in files.items():
        save(f"raw/{name}", data)
    folder, archive = read_graphs(tmp_path / "raw"), read_graphs(save("set.zip", zipped(files)))
    assert summary(folder) == summary(archive) == [(1, "-1", 3), (2, "1", 1), (3, "1", 4)]
    assert [graph.n_edges for graph in folder.graphs] == [2, 0, 4]
    for name in ("SET/SET_A.txt", "SET/SET_edge_labels.txt"):
        files[name] = b"\r\n".join(reversed(files[name].splitlines()))
    turned = read_graphs(save("set.zip", zipped(files)))
    assert [plain(graph.batch) for graph in turned.graphs] == [plain(graph.batch) for graph in folder.graphs]
    mixed = {"S_A.txt": "1,3\n", "S_graph_indicator.txt": "2\n1\n2\n"}
    assert [graph.n_edges for graph in read_graphs(save("mixed.zip", zipped(mixed))).graphs] == [0, 1]


@pytest.mark.parametrize(
    ("part", "data", "words"),
    [
        ("A", b"1, 99\n", "_A.txt: line 1: '99'"),
        ("node_labels", b"1\n", "1 lines where 8"),
        ("graph_labels", b"1\n", "graph 3"),
    ],
)
def test_a_tu_set_that_does_not_add_up(part, data, words, save):
    with pytest.raises(StreamerError, match=words):
        read_graphs(save("set.zip", zipped(tu_files(GRAPHS, "abc") | {f"SET/SET_{part}.txt": data})))


def test_a_folder_for_each_class_and_a_table_of_files(save, tmp_path):
    files = {
        "licensed/a.gml": WRITERS["g.gml"](GRAPHS[0]),
        "ring/b.g6": WRITERS["g.g6"](GRAPHS[2]),
        "README.txt": b"a b",
    }
    for name, data in files.items():
        save(f"data/{name}", data)
    found = [("licensed/a.gml", "licensed", 3), ("ring/b.g6", "ring", 4)]
    assert summary(read_graphs(tmp_path / "data")) == found
    assert read_graphs(save("set.zip", zipped({f"top/{n}": d for n, d in files.items()}))).labels == [
        "licensed",
        "ring",
    ]
    table = "File,class\nlicensed/a.gml,licensed\nabsent.gml,ring\nring/b.g6,ring\n"
    with pytest.warns(UserWarning, match="line 3: absent.gml: No such file"):
        assert summary(read_graphs(save("data/all.csv", table))) == found


def test_a_message_cannot_name_a_file(save):
    path = save("a.g6", "A_\n")
    assert "table of file names" in decode_messages([f"file\n{path}\n".encode()], ["text/csv"]).refusals[0].message


def test_chunks_are_bounded(save):
    chunks = list(read_records(save("g.jsonl", '{"edges": [[0, 1]]}\n' * 2500)))
    assert 2500 / 3 - 2 <= min(map(len, chunks)) <= max(map(len, chunks)) <= CHUNK_RECORDS
    assert [line for chunk in chunks for line in chunk.lines] == list(range(1, 2501))


@pytest.mark.parametrize(
    ("format_name", "start", "record"),
    [
        (None, b"", b'{"smiles": "CC"}\n'),
        ("smi", b"", b"CC\n"),
        ("csv", b"smiles\n", b"CC\n"),
        ("sdf", b"", sd_file([("CC", "", {})])),
    ],
    ids=["jsonl", "smi", "csv", "sdf"],
)
def test_a_live_pipe_is_answered_as_it_comes(format_name, start, record, monkeypatch):
    reading, writing = os.pipe()
    with (
        io.TextIOWrapper(os.fdopen(reading, "rb")) as stdin,
        ThreadPoolExecutor() as pool,
        os.fdopen(writing, "wb", 0) as pipe,
    ):
        monkeypatch.setattr(sys, "stdin", stdin)
        chunks = read_records("-", ReadOptions(format=format_name))
        for data in (start + record, record):
            pipe.write(data)
            assert pool.submit(next, chunks).result(timeout=120).batch.node_counts.tolist() == [2]
