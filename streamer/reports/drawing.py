"""Pictures of graphs and molecules."""

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from streamer.graph import MOLECULE, NODE_LABELLED, Graph
from streamer.labels import label_text
from streamer.model.explanation import Explanation
from streamer.model.model import Model
from streamer.reports.figures import new_figure, shortened
from streamer.reports.molecules import atom_text, bond_lines, molecule_layout

MOST_DRAWN_NODES = 300
_MOST_CAPTIONED_NODES = 80


def draw_graph(axes: Axes, graph: Graph, tints: np.ndarray | None = None, notes: dict[int, str] | None = None) -> None:
    """`tints` has a colour a node, and `notes` are written beside nodes. Of a large graph a part is drawn."""
    single, notes = graph.batch, notes or {}
    nodes = _drawn_nodes(graph, list(notes))
    place = {node: index for index, node in enumerate(nodes)}
    entries = [
        (place[node], place[other], entry)
        for node in nodes
        for entry in range(single.indptr[node], single.indptr[node + 1])
        if (other := int(single.indices[entry])) in place and other < node
    ]
    ends, labels = np.array(entries, int).reshape(-1, 3)[:, :2], single.node_labels[nodes].tolist()
    is_molecule = bool(single.flags[0] & MOLECULE)
    if is_molecule:
        bonds = single.edge_labels[[entry for _, _, entry in entries]]
        points, captions = molecule_layout(labels, ends, bonds), list(map(atom_text, labels))
        solid, dashed = bond_lines(points, ends, bonds)
        axes.add_collection(LineCollection(dashed, colors="#333", linewidths=0.8, linestyles=(0, (2, 1.5)), zorder=1))
    else:
        points = _network_layout(len(nodes), ends)
        captioned = single.flags[0] & NODE_LABELLED and len(nodes) <= _MOST_CAPTIONED_NODES
        solid, captions = (
            list(points[ends]),
            [shortened(label_text(code) or "…", 4) if captioned else "" for code in labels],
        )
    width = 1.0 if is_molecule else min(1.0, 12 / max(len(ends), 1) ** 0.5)
    axes.add_collection(LineCollection(solid, colors="#333" if is_molecule else "#999", linewidths=width, zorder=1))

    scale = axes.get_position().height * axes.figure.bbox.height / axes.figure.dpi / 3
    size = float(np.clip(6000 / len(nodes), 12, 220)) * scale**2
    if tints is not None or not is_molecule:
        colours = "#cfe0f3" if tints is None else tints[nodes]
        edge = "none" if is_molecule else "#555"
        axes.scatter(
            points[:, 0],
            points[:, 1],
            s=size,
            c=colours,
            edgecolors=edge,
            linewidths=0.4,
            zorder=0 if is_molecule else 2,
        )
    font = float(np.clip(size**0.5 * 0.62, 5.5, 9))
    for node, point, caption in zip(nodes, points, captions, strict=True):
        if caption:
            backing = {"boxstyle": "round,pad=0.08", "lw": 0, "fc": "white" if tints is None else tints[node]}
            axes.text(
                point[0],
                point[1],
                caption,
                ha="center",
                va="center",
                size=font,
                zorder=3,
                bbox=backing if is_molecule else None,
            )
        if node in notes:
            shift = (size**0.5 * 0.4, size**0.5 * 0.4)
            axes.annotate(notes[node], point, shift, textcoords="offset points", size=7, color="#1a7f37", weight="bold")
    if len(nodes) < graph.n_nodes:
        axes.text(0.5, 0, f"{len(nodes)} of {graph.n_nodes:,} nodes", transform=axes.transAxes, ha="center")
    axes.update_datalim(np.vstack((points - 0.05, points + 0.05)))
    axes.autoscale_view()
    axes.margins(0.07)
    axes.set_aspect("equal", "datalim")
    axes.set_axis_off()


def explanation_figure(model: Model, graph: Graph, name: object, explanation: Explanation) -> Figure:
    figure, (left, right) = new_figure(2, 5.6, 5.0)
    predictions, settings = explanation.predictions, model.settings
    label, (nearest, similarity) = shortened(model.classes[predictions.classes[0]]), predictions.nearest(0)
    reach = max(float(np.nanmax(np.abs(explanation.effects))), 1e-6)
    colours = matplotlib.cm.ScalarMappable(matplotlib.colors.Normalize(-reach, reach), "coolwarm")
    tints = colours.to_rgba(np.nan_to_num(explanation.effects))
    tints[np.isnan(explanation.effects)] = 1
    ours, theirs = ({int(node): str(pair + 1) for pair, node in enumerate(side)} for side in explanation.matches.T)
    draw_graph(left, graph, tints, ours)
    draw_graph(right, explanation.reference, None, theirs)
    doubt = "" if predictions.in_domain[0] else "\nunlike the training data"
    left.set_title(f"{shortened(name)}: {label}, confidence {predictions.confidences[0]:.2f}{doubt}")
    right.set_title(
        f"nearest reference {shortened(settings.reference_ids[nearest])}: "
        f"{shortened(model.classes[settings.reference_classes[nearest]])}, "
        f"similarity {similarity:.2f}\nequal green numbers mark matched vertices"
    )
    figure.colorbar(colours, ax=left, location="bottom", shrink=0.6, label=f"effect on the log odds of {label}")
    return figure


def _drawn_nodes(graph: Graph, wanted: list[int]) -> list[int]:
    """All, or a breadth-first patch round the wanted nodes and the one of highest degree."""
    if graph.n_nodes <= MOST_DRAWN_NODES:
        return list(range(graph.n_nodes))
    indptr, indices = graph.batch.indptr, graph.batch.indices
    nodes = list(dict.fromkeys([*wanted, int(np.diff(indptr).argmax())]))
    for node in nodes:
        neighbours = indices[indptr[node] : indptr[node + 1]][:MOST_DRAWN_NODES].tolist()
        nodes += [other for other in neighbours if other not in nodes][: MOST_DRAWN_NODES - len(nodes)]
    return nodes


def _network_layout(n: int, ends: np.ndarray) -> np.ndarray:
    network = nx.empty_graph(n)
    network.add_edges_from(ends.tolist())
    tidy = n <= _MOST_CAPTIONED_NODES and nx.is_connected(network)
    positions = nx.kamada_kawai_layout(network) if tidy else nx.spring_layout(network, seed=0)
    return np.array([positions[node] for node in range(n)])
