"""Fills numba's cache while the image is built, so that a container is ready in seconds with a model of any preset."""

import networkx as nx

from streamer import GraphClassifier
from streamer.formats.messages import decode_messages
from streamer.pipeline.answers import Answerer

graphs = [make(nodes) for nodes in range(5, 15) for make in (nx.path_graph, nx.cycle_graph)]
for preset in ("auto", "fgsd", "depth"):
    Answerer(GraphClassifier(preset).fit(graphs, ["path", "ring"] * 10).model_).warm()
Answerer(GraphClassifier().fit(["CO", "CCO", "CN", "CCN"], ["O", "O", "N", "N"]).model_).warm()

SCANNED = {"edgelist": b'source target weight label\n"a" b 0.5 x\n', "graph6": b"Bw", "sparse6": b":Fa@x^"}
assert not decode_messages(list(SCANNED.values()), list(SCANNED)).refusals
