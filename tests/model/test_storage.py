import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from streamer import StreamerError
from streamer.model.storage import load_model, parse_model, save_model
from streamer.pipeline.answers import Answerer

RELEASED = Path(__file__).with_name("released")


def rewritten(data, name, change):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return buffer.getvalue()


def test_a_changed_or_missing_byte_is_refused_or_changes_nothing(shapes_model):
    data, rng = shapes_model.read_bytes(), np.random.default_rng(0)
    version, refused = parse_model(data, "m").version, 0
    for position in [*rng.integers(0, len(data), 200), *range(len(data) - 200, len(data))]:
        for damaged in (data[:position], data[:position] + bytes([data[position] ^ 0x41]) + data[position + 1 :]):
            try:
                assert parse_model(damaged, "m").version == version
            except StreamerError as error:
                assert "damaged" in str(error)
                refused += 1
    assert refused > 600


def test_a_newer_format_is_named(shapes_model):
    newer = rewritten(shapes_model.read_bytes(), "model.json", lambda _: json.dumps({"format": 99}))
    with pytest.raises(StreamerError, match=r"format 99.*upgrade streamer"):
        parse_model(newer, "m")


def test_a_pickle_inside_is_not_run(shapes_model, tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.save(buffer := io.BytesIO(), np.array([Toucher()]), allow_pickle=True)
    with pytest.raises(StreamerError, match="damaged"):
        parse_model(rewritten(shapes_model.read_bytes(), "shapes.npy", lambda _: buffer.getvalue()), "m")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda model: model.support.pointers.put(1, 10**9),
        lambda model: model.support.keys.put(0, 31),
        lambda model: model.reference_graphs.indices.put(0, 10**6),
        lambda model: model.settings.biases.pop(),
        lambda model: model.coefficients.put(0, np.nan),
    ],
)
def test_a_file_with_a_right_checksum_is_still_checked(shapes_model, tmp_path, spoil):
    model = load_model(shapes_model)
    spoil(model)
    save_model(model, tmp_path / "m")
    with pytest.raises(StreamerError, match="damaged"):
        load_model(tmp_path / "m")


@pytest.mark.parametrize("line", (RELEASED / "results.jsonl").read_text().splitlines(), ids=lambda line: line[11:30])
def test_files_of_released_formats_keep_their_results(line):
    """The `auto` models among them use every histogram, so a change to any feature shows here."""
    case = json.loads(line)
    answerer = Answerer(load_model(RELEASED / case["model"]))
    result = json.loads(answerer.answer_messages([json.dumps(case["message"]).encode()], None, [None]).results[0])
    assert result["probabilities"] == pytest.approx(case["result"].pop("probabilities"), abs=1e-5)
    assert {key: result[key] for key in case["result"]} == case["result"]
