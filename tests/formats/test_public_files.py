"""Files that other programs wrote, against their published counts."""

from collections import Counter

import pytest

from streamer import StreamerError, read_graphs
from streamer.formats.files import read_records
from tests.shared_data import shared

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ONE_GRAPH = {
    "formats/celegansneural.gml": (297, 2148),  # 2,359 directed records
    "formats/chesapeake.mtx": (39, 170),
    "formats/ellinghamHorton78Graph.s6": (78, 117),
    "formats/gephi_got-network.graphml": (107, 352),
    "formats/got-edges.csv": (107, 352),
    "formats/hartford_drug.edgelist": (212, 284),
    "formats/igraph_karate.graphml": (34, 78),
    "formats/igraph_mutag_1.graphml": (23, 27),
    "formats/karate.gml": (34, 78),
    "formats/karate.mtx": (34, 78),
    "formats/networkx_karate.graphml": (34, 78),
    "formats/nodelink_edges_polska.json": (12, 18),
    "formats/nodelink_links_d3_miserables.json": (77, 254),
    "formats/osmnx_short.graphml": (1, 0),
    "formats/topohub_polska.gml": (12, 18),
    "formats/v2000_chiral.mol": (9, 9),
    "formats/v2000_input.mol": (10, 11),
    "formats/v3000_chebi_15469.mol": (53, 55),
    "formats/yed_CalculatorModel.graphml": (2, 1),
    "large/4elt.graph": (15606, 45878),
    "large/PGPgiantcompo.graph": (10680, 24316),
    "large/cal.cedge": (21048, 21693),
    "large/deezer_europe_edges.csv": (28281, 92752),
    "large/power_grid.gml": (4941, 6594),
    "large/wiki-Vote.txt": (7115, 100762),
}
MANY = {
    "formats/bzr.smi": (None, {None: 10}),
    "formats/graph8c.g6": (None, {None: 11117}),
    "formats/sr251256.g6": (None, {None: 15}),
    "molecules/BBBP.csv": (None, {"0": 483, "1": 1567}),
    "molecules/HIV.csv": ("HIV_active", {"0": 39684, "1": 1443}),
    "molecules/bace.csv": ("Class", {"0": 822, "1": 691}),
    "molecules/solubility.test.sdf": (None, {"(A) low": 102, "(B) medium": 115, "(C) high": 40}),
    "molecules/solubility.train.sdf": (None, {"(A) low": 417, "(B) medium": 402, "(C) high": 206}),
    "tu/MUTAG.zip": (None, {"-1": 63, "1": 125}),
    "tu/NCI1.zip": (None, {"0": 2053, "1": 2057}),
}


@pytest.mark.parametrize("name", ONE_GRAPH)
def test_one_graph(name):
    assert [(graph.n_nodes, graph.n_edges) for graph in read_graphs(shared(name)).graphs] == [ONE_GRAPH[name]]


@pytest.mark.parametrize("name", MANY)
def test_many_records(name):
    column, classes = MANY[name]
    data = read_graphs(shared(name), label_column=column)
    assert len(data) + len(data.refused) == sum(classes.values())
    assert Counter(data.labels) <= Counter(classes)
    assert not data.refused or name in ("molecules/BBBP.csv", "molecules/HIV.csv")  # which RDKit refuses too


@pytest.mark.parametrize(("name", "start"), [("HIV", "'activity', 'HIV_active';"), ("bace", "'Class', 'Model',")])
def test_several_plausible_classes_are_listed_briefly(name, start):
    with pytest.raises(StreamerError, match=f"could hold the class: {start}") as error:
        next(read_records(shared(f"molecules/{name}.csv"), labelled=True))
    assert len(str(error.value)) < 400
