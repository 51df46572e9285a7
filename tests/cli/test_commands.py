import base64
import csv
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import sparse

from streamer.model.demo import demo_model_path, held_out_molecules
from tests.examples import labelled_messages
from tests.shared_data import shared


def write_lines(path, messages):
    path.write_text("".join((m if isinstance(m, str) else json.dumps(m)) + "\n" for m in messages))
    return path


def results(output):
    return [{**json.loads(line), "latency_ms": None} for line in output.splitlines()]


def test_help_imports_nothing_heavy():
    code = "import sys; from streamer.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "classify" in words and not {"numpy", "numba", "sklearn", "aiokafka"} & set(words)


def test_a_command_names_a_library_that_it_lacks(shapes_file, tmp_path):
    code = "import sys; sys.modules['joblib'] = None; from streamer.cli import main; main()"
    command = [sys.executable, "-c", code, "train", shapes_file, "--out", tmp_path / "m"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "Error: this command needs the module joblib, which is not installed\n",
    )


def test_classify_answers_every_record_in_order(run, shapes_model, tmp_path):
    good = labelled_messages(3, seed=5)
    path = write_lines(
        tmp_path / "in.jsonl", [good[0], "{", {"id": "m", "smiles": "CCO"}, good[1], {"edges": []}, good[2]]
    )
    answers = results(run("classify", "--model", shapes_model, path, status=1).stdout)
    assert [answer["source"] for answer in answers] == [{"file": str(path), "line": line} for line in range(1, 7)]
    outcomes = [answer.get("label") or answer["error"]["code"] for answer in answers]
    assert outcomes == ["tree", "invalid_json", "wrong_input_kind", "ring", "empty_graph", "hub"]
    for answer, message in zip([answers[0], answers[3], answers[5]], good, strict=True):
        assert (answer["id"], answer["edges"], answer["method"]) == (message["id"], len(message["edges"]), "exact")
        assert answer["confidence"] == answer["probabilities"][answer["label"]]
        similarities = [neighbour["similarity"] for neighbour in answer["nearest"]]
        assert len(similarities) == 3 and similarities == sorted(similarities, reverse=True)
        assert answer["model"]["name"] == "shapes"


def test_a_salt_is_counted_whole(run):
    lines = '{"smiles": "CC(=O)[O-].[Na+]"}\n{"smiles": "CC(=O)O"}\n{"smiles": "O"}\n'
    output = subprocess.run(
        [sys.executable, "-m", "streamer", "classify", "--model", demo_model_path(), "-"],
        input=lines,
        capture_output=True,
        text=True,
        check=True,
    )
    salt, acid, water = results(output.stdout)
    assert [(answer["nodes"], answer["edges"]) for answer in (salt, acid, water)] == [(5, 3), (4, 3), (1, 0)]
    assert salt["probabilities"] == acid["probabilities"] and 0 < water["confidence"] < 1


def test_an_unreadable_file_exits_2_and_the_others_are_answered(run, shapes_model, shapes_file, tmp_path):
    result = run("classify", "--model", shapes_model, tmp_path / "absent.jsonl", shapes_file, status=2)
    assert "absent.jsonl" in result.stderr and len(results(result.stdout)) == 90
    assert "not a streamer model" in run("classify", "--model", shapes_file, shapes_file, status=2).stderr


def test_several_workers_give_the_same_results(run, shapes_model, tmp_path):
    path = write_lines(tmp_path / "many.jsonl", [*labelled_messages(50) * 90, "oops"])
    command = [sys.executable, "-m", "streamer", "classify", "--model", shapes_model, "--workers", "3", path]
    parallel = subprocess.run(command, capture_output=True, text=True)
    assert parallel.returncode == 1
    assert results(parallel.stdout) == results(run("classify", "--model", shapes_model, path, status=1).stdout)


def test_text_stays_text_in_a_spreadsheet(run, shapes_model, tmp_path):
    ids = ["=1+1", "+x", "-2+3", "@SUM(A1)", "\t=1", 'a,"b"\nc', "x;=1", "-1", "é"]
    path = write_lines(tmp_path / "in.jsonl", [*({"id": name, "edges": [[0, 1]]} for name in ids), "{"])
    output = run("classify", "--model", shapes_model, "--output-format", "csv", path, status=1).stdout
    rows = list(csv.DictReader(io.StringIO(output)))
    assert [row["id"] for row in rows] == [f"'{name}" for name in ids[:5]] + ids[5:] + [""]
    assert '"x;=1"' in output and rows[-1]["error_code"] == "invalid_json"
    assert float(rows[0]["confidence"]) == float(rows[0][f"probability_{rows[0]['label']}"])


def test_train_reports_what_it_skips_and_conflicting_labels(run, tmp_path):
    messages = labelled_messages(30)
    twin, unlabelled = {**messages[0], "id": "twin", "label": "hub"}, {"edges": [[0, 1]]}
    path = write_lines(tmp_path / "data.jsonl", [*messages, twin, unlabelled, "{"])
    result = run("train", path, "--out", tmp_path / "m")
    assert f"{path}:33: skipped" in result.stderr and "1 unreadable and 1 with no label" in result.stderr
    assert "'twin' is 'hub', 'g0' is 'tree'" in result.stderr
    assert result.stdout == run("inspect", tmp_path / "m").stdout and "holds training structures" in result.stdout
    assert json.loads(run("inspect", "--json", tmp_path / "m").stdout)["classes"] == {"hub": 11, "ring": 10, "tree": 10}


def test_train_refuses_unclear_labels_and_to_overwrite_its_data(run, tmp_path):
    rows = [f"{'C' * (n + 1)}O,{n % 2},{'ab'[n % 3 > 0]},{n / 7}" for n in range(30)]
    path = write_lines(tmp_path / "t.csv", ["smiles,toxic,batch,logp", *rows])
    assert re.search("toxic.*batch", run("train", path, "--out", tmp_path / "m", status=2).stderr)
    assert "continuous" in run("train", path, "--out", tmp_path / "m", "--label-column", "logp", status=2).stderr
    assert "also an input" in run("train", "--out", path, path, status=2).stderr


def test_bbbp_trains_as_it_is(run, tmp_path):
    result = run("train", shared("molecules/BBBP.csv"), "--out", tmp_path / "bbbp.model")
    assert len(re.findall(r"BBBP\.csv:\d+: skipped", result.stderr)) == 11 and "2,039 graphs" in result.stdout


def test_evaluate_reports_chance_for_shuffled_labels(run, tmp_path):
    messages = labelled_messages(150)
    labels = np.random.default_rng(0).permutation(np.arange(150) % 2).tolist()
    # Each graph comes twice, so a split that parted duplicates would score far above chance.
    path = write_lines(tmp_path / "noise.jsonl", [{**m, "label": y} for m, y in zip(messages, labels, strict=True)] * 2)
    summary = json.loads(run("evaluate", path, "--json", "--n-folds", 5).stdout)
    assert 0.38 < summary["accuracy"] < 0.62 and 0.35 < summary["roc_auc"] < 0.65


def test_given_folds_count_skipped_records(run, tmp_path):
    path = write_lines(tmp_path / "data.jsonl", ["{", *labelled_messages(60)])
    folds = write_lines(tmp_path / "folds.txt", ["7", *(str(index // 20 + 1) for index in range(60))])
    summary = json.loads(run("evaluate", path, "--folds", folds, "--json").stdout)
    assert (len(summary["folds"]), summary["split"]) == (3, "given") and summary["accuracy"] > 0.9
    assert summary["accuracy"] == pytest.approx(np.mean([fold["accuracy"] for fold in summary["folds"]]))
    assert summary["baseline_accuracy"] == pytest.approx(0.3) and summary["classes"]["tree"]["recall"] > 0.9
    assert "2 fold numbers" in run("evaluate", path, "--folds", write_lines(folds, "12"), status=2).stderr
    assert "needs molecules" in run("evaluate", path, "--split", "scaffold", status=2).stderr


def test_molecules_are_split_by_scaffold_and_a_stored_model_is_scored(run, tmp_path):
    path = write_lines(tmp_path / "m.csv", ["name,smiles,class", *map(",".join, held_out_molecules())])
    assert "scaffold split" in run("evaluate", path, "--n-folds", 3).stdout
    summary = json.loads(run("evaluate", path, "--model", demo_model_path(), "--json").stdout)
    answers = results(run("classify", "--model", demo_model_path(), path).stdout)
    right = [answer["label"] == label for answer, (_, _, label) in zip(answers, held_out_molecules(), strict=True)]
    assert summary["accuracy"] == pytest.approx(np.mean(right))


def test_a_dask_cluster_gives_the_same_results(run, shapes_file, shapes_model, tmp_path):
    from distributed import Client, LocalCluster

    local = run("evaluate", shapes_file, "--json", "--n-folds", 3).stdout
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        dask = ("--dask", cluster.scheduler_address)
        assert run("evaluate", shapes_file, "--json", "--n-folds", 3, *dask).stdout == local
        run("train", shapes_file, "--out", tmp_path / shapes_model.name, *dask)
        with Client(cluster) as client:
            assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 4
    assert (tmp_path / shapes_model.name).read_bytes() == shapes_model.read_bytes()


def test_the_report_is_self_contained_and_names_stay_text(run, tmp_path):
    label, name = "<script>$\\oops$</script>", '"><img src=x>'
    messages = [
        {**m, "id": name, "label": label if i % 3 == 0 or i == 1 else "_b"} for i, m in enumerate(labelled_messages(60))
    ]
    run("evaluate", write_lines(tmp_path / "d.jsonl", messages), "--n-folds", 3, "--report", tmp_path / "r.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "r.html").read_text())
    assert label in texts and name in texts and "script" not in dict(tags)
    sources = [attributes["src"] for tag, attributes in tags if tag == "img"]
    pictures = [ElementTree.fromstring(base64.b64decode(s.removeprefix("data:image/svg+xml;base64,"))) for s in sources]
    assert len(pictures) > 4 and {label, "_b"} <= set(pictures[3].itertext())


@pytest.mark.parametrize("preset", ["auto", "fgsd", "depth"])
def test_embed_and_explain(run, shapes_file, tmp_path, preset):
    outputs = ("--features", tmp_path / "f.npz", "--plot", tmp_path / "p.png", "--dimensions", 3)
    result = run("embed", shapes_file, "--preset", preset, *outputs)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    points = np.array([[float(row[f"axis_{axis}"]) for axis in (1, 2, 3)] for row in rows])
    np.testing.assert_allclose(points.mean(axis=0), 0, atol=1e-5)
    assert list(points.var(axis=0)) == sorted(points.var(axis=0), reverse=True)
    agree = [(a["label"] == b["label"]) == (a["cluster"] == b["cluster"]) for i, a in enumerate(rows) for b in rows[:i]]
    assert f"Rand index {np.mean(agree):.3f}" in result.stderr
    assert sparse.load_npz(tmp_path / "f.npz").shape[0] == 90 and (tmp_path / "p.png").read_bytes()[1:4] == b"PNG"

    run("train", shapes_file, "--preset", preset, "--out", tmp_path / "m")
    facts = json.loads(
        run("explain", "--model", tmp_path / "m", shapes_file, "--id", "g4", "--out", tmp_path / "e.svg").stdout
    )
    assert facts["label"] == "ring" and np.ptp(facts["effects"]) > 0 and facts["matched_vertices"]
    assert any("g4: ring" in text for text in ElementTree.parse(tmp_path / "e.svg").getroot().itertext())


def test_embed_needs_no_labels(run, tmp_path):
    path = write_lines(tmp_path / "bare.jsonl", [{"edges": m["edges"]} for m in labelled_messages(9)])
    assert len(run("embed", path).stdout.splitlines()) == 10
