"""The model file: a zip of JSON settings and NumPy arrays. Nothing in it is code, and loading runs none."""

import hashlib
import io
import os
import secrets
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np

from streamer.depth.representations import Representations
from streamer.errors import StreamerError
from streamer.graph import Batch
from streamer.model.kernels import holds_representations
from streamer.model.model import Model, Settings
from streamer.model.neighbourhood import LAYERS, ROOTS, SHAPE_MEASURES, Neighbourhood
from streamer.model.rows import Rows

FORMAT = 1
_HEADER = "model.json"
_MOST_BYTES = 16 * 2**30


class _Header(msgspec.Struct):
    format: int
    digest: str = ""
    settings: msgspec.Raw = msgspec.Raw(b"null")


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Names the model after the file. The file appears whole or not at all, as a running daemon may be watching it."""
    path = Path(path)
    model.settings.name = path.stem
    arrays, settings = _arrays_of(model), msgspec.json.encode(model.settings)
    digest = _digest(settings, arrays)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                members = {_HEADER: msgspec.json.encode(_Header(FORMAT, digest, msgspec.Raw(settings)))}
                for name, array in arrays.items():
                    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
                    members[f"{name}.npy"] = buffer.getvalue()
                for name, content in members.items():
                    # A bare ZipInfo has a fixed date, so the same model is the same bytes.
                    archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise StreamerError(f"cannot write the model to {path}: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()
    model.version = digest[:8]


def load_model(path: str | os.PathLike[str]) -> Model:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise StreamerError(f"cannot read the model {os.fspath(path)}: {error.strerror or error}") from error
    return parse_model(data, os.fspath(path))


def parse_model(data: bytes, origin: str) -> Model:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _require(sum(member.file_size for member in archive.infolist()) <= _MOST_BYTES, "it is over 16 GiB")
            header = msgspec.json.decode(archive.read(_HEADER), type=_Header)
            if header.format > FORMAT:
                raise StreamerError(
                    f"{origin} has model format {header.format}, which is newer than the format {FORMAT} that this "
                    "streamer reads; upgrade streamer"
                )
            _require(header.format == FORMAT, f"there is no format {header.format}")
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
                if name != _HEADER
            }
        _require(_digest(bytes(header.settings), arrays) == header.digest, "its checksum is wrong")
        return _model_of(msgspec.json.decode(header.settings, type=Settings), arrays, header.digest[:8])
    except StreamerError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, EOFError, OSError, RuntimeError) as error:
        raise StreamerError(f"{origin} is damaged, or is not a streamer model: {error}") from error


def _arrays_of(model: Model) -> dict[str, np.ndarray]:
    groups = {
        "support": model.support,
        "references": Rows(*model.neighbourhood.references),
        "graphs": model.reference_graphs,
    }
    return {
        **{f"{group}.{name}": array for group, parts in groups.items() for name, array in parts._asdict().items()},  # type: ignore[attr-defined]
        "coefficients": model.coefficients,
        "intercepts": model.intercepts,
        "shapes": model.neighbourhood.shapes,
        "shape_units": model.neighbourhood.shape_units,
    }


def _digest(settings: bytes, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(settings)
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype.str} {arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _are_pointers(pointers: np.ndarray, total: int) -> bool:
    ordered = pointers.dtype == np.int64 and pointers.ndim == 1 and (np.diff(pointers) >= 0).all()
    return bool(ordered and len(pointers) > 1 and pointers[0] == 0 and pointers[-1] == total)


def _model_of(settings: Settings, arrays: Mapping[str, np.ndarray], version: str) -> Model:
    """Kernels check no bounds, so every length and index that they follow is checked here."""
    support, references = (Rows(*(arrays[f"{group}.{n}"] for n in Rows._fields)) for group in ("support", "references"))
    graphs = Batch(*(arrays[f"graphs.{name}"] for name in Batch._fields))
    coefficients, intercepts, shapes, units = (
        arrays[n] for n in ("coefficients", "intercepts", "shapes", "shape_units")
    )
    n_classes = len(settings.classes)
    outputs = 1 if n_classes == 2 else n_classes
    for rows in (support, references):
        whole = _are_pointers(rows.pointers, len(rows.keys)) and rows.values.shape == (len(rows.keys),)
        _require(whole, "its features are cut short")
    _require(settings.kernel.holds(support), "its support vectors do not fit its kernel")
    _require(holds_representations(references, LAYERS, np.float32, ROOTS), "its references are malformed")
    _require(
        2 <= n_classes == len(settings.biases) == len(settings.thresholds) == len(settings.card.class_counts)
        and (coefficients.shape, intercepts.shape) == ((outputs, support.n_graphs), (outputs,))
        and set(settings.reference_classes) <= set(range(n_classes)),
        "its classes do not fit its coefficients",
    )
    described = (settings.reference_ids, settings.reference_classes, graphs.flags)
    _require(
        {len(part) for part in described} == {references.n_graphs} == {len(graphs.node_ptr) - 1}
        and _are_pointers(graphs.node_ptr, len(graphs.node_labels))
        and _are_pointers(graphs.indptr, len(graphs.indices))
        and len(graphs.indptr) == len(graphs.node_labels) + 1
        and {len(graphs.weights), len(graphs.edge_labels)} <= {0, len(graphs.indices)}
        and (graphs.indices.astype(np.uint32) < np.repeat(graphs.node_counts, 2 * graphs.edge_counts)).all(),
        "its reference graphs are malformed",
    )
    _require(len(shapes) and shapes.shape[1:] == units.shape == (SHAPE_MEASURES,), "its shapes are malformed")
    _require(
        all(np.isfinite(part).all() for part in (coefficients, intercepts, shapes, units)), "a number is not finite"
    )
    neighbourhood = Neighbourhood(Representations(*references), shapes, units)
    return Model(settings, support, coefficients, intercepts, neighbourhood, graphs, version)
