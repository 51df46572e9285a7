import gzip

import networkx as nx
import pytest

from streamer import Refusal, StreamerError, read_graphs
from streamer.formats.messages import decode_messages
from streamer.formats.objects import as_graph
from streamer.formats.options import BY_EXTENSION, FORMATS, ReadOptions
from streamer.labels import label_codes
from tests.formats.reference import plain
from tests.formats.writers import WITHOUT_WEIGHTS, WRITERS, zipped
from tests.graphs import SHAPES, random_graph

PATH = ([0, 0, 0], {(0, 1): (1, 0), (1, 2): (1, 0)})


def expected(graph):
    return [0] * len(graph), {(min(u, v), max(u, v)): (w, 0) for u, v, w in graph.edges(data="weight", default=1)}


@pytest.mark.parametrize("name", WRITERS)
def test_the_same_graph_in_any_format(name, read_one):
    for seed, shape in enumerate(SHAPES * 4):
        weighted = seed % 2 and name not in WITHOUT_WEIGHTS
        graph = nx.convert_node_labels_to_integers(random_graph(shape, seed, 24 if seed < 27 else 70, weighted))
        if graph.size() or name not in ("g.txt", "g.edgelist"):  # bare names alone could be anything
            assert read_one(name, WRITERS[name](graph)) == expected(graph), (shape, seed)


@pytest.mark.parametrize("name", WRITERS)
def test_gzipped_in_capitals_and_on_the_topic(name, read_one):
    graph = nx.petersen_graph()
    data = WRITERS[name](graph)
    assert read_one(f"{name.upper()}.GZ", gzip.compress(data)) == expected(graph)
    format_name = BY_EXTENSION[name[name.index(".") :]]
    for content_type in FORMATS[format_name].content_types:
        assert plain(decode_messages([data], [f"{content_type}; charset=utf-8"]).batch) == expected(graph)
    assert plain(decode_messages([data], [None], ReadOptions(format=format_name)).batch) == expected(graph)


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(("pb", "npz"))])
@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_line_ends_and_a_byte_order_mark(name, ending, read_one, monkeypatch):
    monkeypatch.setattr("streamer.formats.source.BLOCK_BYTES", 7)  # so that a block ends at every kind of place
    graph = nx.disjoint_union(nx.petersen_graph(), nx.empty_graph(1))
    assert read_one(name, b"\xef\xbb\xbf" + WRITERS[name](graph).replace(b"\n", ending)) == expected(graph)


@pytest.mark.parametrize("name", ["links.json", "g.graphml", "g.gexf", "g.gml"])
def test_attributes_are_labels_only_when_asked_for(name, read_one):
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, {0: "é & <", 1: "6", 2: "6"}, "kind")
    nx.set_edge_attributes(graph, {(0, 1): {"sort": 3.0, "flow": 2}, (1, 2): {"sort": 0.5, "flow": 7}})
    data = WRITERS[name](graph)
    assert read_one(name, data) == PATH
    options = {"node_label": "Kind", "edge_label": "sort", "weight": "flow"}
    sorts = label_codes([3, 0.5])
    labelled = label_codes(["é & <", 6, 6]).tolist(), {(0, 1): (2, sorts[0]), (1, 2): (7, sorts[1])}
    assert read_one(name, data, **options) == labelled
    assert plain(as_graph(graph, ReadOptions(**options)).batch) == labelled
    with pytest.raises(Refusal, match=r"no node has the attribute 'colour'.*'kind'"):
        read_one(name, data, node_label="colour")


def test_gml_with_a_repeat_a_reversal_and_a_loop(read_one):
    edges = "".join(f"edge [ source {u} target {v} ]\n" for u, v in [(1, 2), (1, 2), (3, 2), (2, 3), (3, 3)])
    nodes = 'node [ id 1 label "a ] #" graphics [ id 9 ] ] node [ graphics [ x 1.5 ] id 2 ] # note\nnode [ id 3 ]'
    assert read_one("g.gml", f'Creator "x"\ngraph [ {nodes} {edges} ]') == PATH


def test_graphml_defaults_groups_and_several_graphs(save):
    document = """<g:graphml xmlns:g="urn:x">
    <g:key id="w" attr.name="weight" for="edge"><g:default>2</g:default></g:key>
    <g:key id="c" attr.name="class" for="graph"/>
    <g:graph><g:data key="c">x</g:data><g:edge source="a" target="b"/>
      <g:node id="a"><g:data key="y"><g:node id="drawn"/></g:data><g:graph><g:node id="b"/></g:graph></g:node></g:graph>
    <g:graph><g:data key="c">y</g:data><g:node id="a"/></g:graph></g:graphml>"""
    data = read_graphs(save("g.graphml", document))
    assert [plain(graph.batch) for graph in data.graphs] == [([0, 0], {(0, 1): (2, 0)}), ([0], {})]
    assert data.labels == ["x", "y"]


@pytest.mark.parametrize("banner", ["%MatrixMarket", "%%matrixmarket"])
def test_matrix_market_banners(banner, read_one):
    assert read_one("g.mtx", f"{banner} matrix coordinate pattern symmetric\n% note\n\n3 3 2\n2 1\n3 2\n") == PATH


def test_metis_node_weights_and_stripped_last_rows(read_one):
    assert read_one("g.graph", "3 2 011 2\n9 9 2 1\n9 9 1 1 3 1\n9 9 2 1\n") == PATH
    assert read_one("g.graph", "4 2\n2\n1 3\n2") == ([0] * 4, PATH[1])


def test_digraph6(read_one):
    assert sorted(read_one("g.g6", "&DI?AO?\n")[1]) == [(0, 2), (0, 4), (1, 3), (3, 4)]


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("g.gml", "graph [ ]", "no nodes"),
        ("g.gml", "graph [ node [ id 1 ] node [ id 1 ] ]", "'1' is listed twice"),
        ("g.gml", "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "names '2'"),
        ("g.gml", "graph [ node [ id 1 ] edge [ source 1 target 1 weight NAN ] ]", "NaN"),
        ("g.gml", "graph [ node [ id 1 ]", "never closed"),
        ("g.gml", 'graph [\nnode [ id "1 ] ]', "line 2"),
        ("g.graphml", "<graphml><graph/></graphml>", "no nodes"),
        ("g.graphml", '<graphml>\n<graph><node id="a"/>', "line 2: the XML is broken"),
        ("g.graphml", '<graphml><graph><node id="a"/><hyperedge/></graph></graphml>', "hyperedge"),
        ("g.graphml", "<graphml><graph><node/></graph></graphml>", "lacks its attribute 'id'"),
        ("g.gexf", "<html/>", "no <gexf>"),
        ("g.mtx", "3 3 1\n1 2\n", "MatrixMarket"),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n", "promises 2 entries"),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n3 3 1\n0 2\n", "line 3: '0' is not"),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n3 4 1\n1 2\n", "square"),
        ("g.mtx", "%%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 -1\n", "negative"),
        ("g.mtx", "%%MatrixMarket matrix coordinate complex general\n3 3 1\n1 2 1 1\n", "complex"),
        ("g.graph", "3 2\n2\n1 3\n", "promises 2 edges"),
        ("g.graph", "4 1\n3\n1\n", "disagree"),
        ("g.g6", "?", "no nodes"),
        ("g.g6", "DQ", "takes 2 characters"),
        ("g.npz", "text", "no sound .npz"),
        ("g.pb", b"\xff\xff", "not a Protobuf"),
        ("g.pb", b"\x22\x01\x00", "1 sources and 0 targets"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(name, data, words, read_one):
    with pytest.raises(Refusal, match=words):
        read_one(name, data)


def test_unusable_files(save, tmp_path):
    for path, words in (
        (tmp_path / "absent.gml", "absent.gml: No such file"),
        (save("g.dot", "graph {}"), "--format"),
        (save("g.xlsx", "PK"), "as CSV"),
        (save("m.csv", "smiles\nCCO\n".encode("utf-16")), "save it as UTF-8"),
        (save("m.sdf", ""), "no records"),
        (save("g.gml.gz", gzip.compress(WRITERS["g.gml"](nx.path_graph(9)))[:-20]), "cut short"),
        (save("set.zip", "text"), "zip cannot be read"),
        (save("unnamed.zip", zipped({"?": ""}).replace(b"?", b"\0")), "the extension"),
    ):
        with pytest.raises(StreamerError, match=words):
            read_graphs(path)


def test_a_message_holds_one_record_of_a_known_format():
    values = [b"A_\nA_\n", b"A_", b'{"smiles": "C"}', b"CCO ethanol"]
    records = decode_messages(values, ["text/x-graph6", "image/png", "text/plain", "chemical/x-daylight-smiles"])
    assert {at: refusal.code for at, refusal in records.refusals.items()} == {0: "invalid_message", 1: "unknown_format"}
    assert records.ids[3] == "ethanol"
