"""A model's card: what it learned from, what it takes, and how good it is."""

from typing import Any

from streamer.model.blocks import DEPTH_BLOCK
from streamer.model.kernels import HistogramKernel
from streamer.model.model import Model
from streamer.model.storage import FORMAT

_SCORE_NAMES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "roc_auc": "ROC-AUC"}
_PRIVACY = (
    "This file holds training structures: the reference graphs whole, and features of the support vectors. "
    "Share it only with those who may see the training data."
)


def card_of(model: Model) -> dict[str, Any]:
    settings, card, kernel = model.settings, model.settings.card, model.settings.kernel
    weights = dict(zip(kernel.blocks, kernel.weights, strict=True)) if isinstance(kernel, HistogramKernel) else {}
    fragments = ", with all their fragments" if settings.preparation.keep_fragments else ", reduced to their parents"
    return {
        "name": model.name,
        "version": model.version,
        "format": FORMAT,
        "data": card.data,
        "graphs": sum(card.class_counts),
        "conflicting_groups": card.conflicts,
        "classes": dict(zip(model.classes, card.class_counts, strict=True)),
        "input": f"{model.expects}{fragments if model.expects.molecules else ''}",
        "preset": kernel.__struct_config__.tag,
        "kernel": kernel.settings(),
        "references": len(settings.reference_ids),
        "reference_weight": weights.get(DEPTH_BLOCK, 0.0),
        "C": card.penalty,
        "ridge": card.ridge,
        "support_vectors": model.support.n_graphs,
        "optimize": card.optimize,
        "thresholds": dict(zip(model.classes, settings.thresholds, strict=True)),
        "validation": card.validation,
        **card.scores,
        "privacy": _PRIVACY,
    }


def card_text(model: Model) -> str:
    card = card_of(model)
    thresholds = ", ".join(f"{name!r} {value:.3f}" for name, value in card["thresholds"].items())
    conflicts = f"; {card['conflicting_groups']:,} groups of identical graphs have conflicting labels"
    scores = ", ".join(f"{title} {card[name]:.3f}" for name, title in _SCORE_NAMES.items() if name in card)
    commonest = max(card["classes"].values()) / card["graphs"]
    sections = {
        "Model": [f"{card['name']}, version {card['version']}, file format {card['format']}"],
        "Data": [
            f"{card['graphs']:,} graphs from {', '.join(card['data']) or 'Python'}"
            + conflicts * bool(card["conflicting_groups"])
        ],
        "Classes": [", ".join(f"{name!r} ({count:,})" for name, count in card["classes"].items())],
        "Input": [card["input"]],
        "Settings": [
            f"preset {card['preset']}, C {card['C']:g}, ridge {card['ridge']:.2g}, "
            f"{card['support_vectors']:,} support vectors"
        ],
        "Kernel": card["kernel"],
        "References": [f"{card['references']}; similarities to them earned the weight {card['reference_weight']:.2f}"],
        "Label": [
            f"by thresholds, for balanced accuracy: {thresholds}"
            if card["optimize"] == "balanced"
            else "the most probable class"
        ],
        "Validated": [
            scores,
            f"on {card['validation']}; the commonest class alone gets {commonest:.3f}",
            "Settings were chosen on the same graphs; `streamer evaluate` gives an unbiased figure.",
        ],
        "Privacy": [_PRIVACY],
    }
    return "\n".join(
        f"{'' if row else title:<12}{line}" for title, lines in sections.items() for row, line in enumerate(lines)
    )
