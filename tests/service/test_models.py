import shutil
import signal

from streamer.model.demo import demo_model_path
from streamer.model.storage import load_model
from tests.service.harness import all_ended, streamer, until


def test_the_model_is_replaced_under_load_and_a_bad_one_is_not(streams, serve, delivery, model, other_model, tmp_path):
    path = shutil.copy(model, tmp_path / "served.model")
    service = serve(streams, *delivery, model=path).ready()
    with streams.feeding(500):
        service.wait_for_progress()
        old_processes = service.descendants()
        shutil.copy(other_model, path)
        service.wait_for_metric("model_reloads_total", 1, outcome="ok")
        service.wait_for_progress()
        until(lambda: all_ended(old_processes))

        shutil.copy(demo_model_path(), path)
        service.wait_for_log("restart the service to change the kind of input")
        path.write_bytes(model.read_bytes()[:-100])
        service.wait_for_metric("model_reloads_total", 2, outcome="error")
        assert service.metric("model_rejected") == 1
        for process in service.descendants():  # their replacements must not need the file
            process.kill()
        service.wait_for_progress(500)
        assert (
            service.metric("model_info", version=load_model(other_model).version) == service.metric("model_info") == 1
        )

        shutil.copy(other_model, path)
        service.process.send_signal(signal.SIGHUP)
        until(lambda: service.metric("model_rejected") == 0)
    audit = streams.audit()
    made = {(result["model"]["version"], result["label"]) for result in audit.results.values()}
    assert made == {(load_model(model).version, "ring"), (load_model(other_model).version, "cycle")}
    assert audit.repeats == 0 and service.metric("rebalances_total") == 1


def test_sighup_reloads_an_unchanged_file(streams, serve):
    service = serve(streams).ready()
    service.process.send_signal(signal.SIGHUP)
    service.wait_for_metric("model_reloads_total", 1, outcome="ok")


def test_a_damaged_first_model_is_an_error_even_with_no_broker(tmp_path):
    (tmp_path / "bad.model").write_bytes(b"not a model")
    done = streamer(
        "serve", "--model", tmp_path / "bad.model", "--bootstrap-servers", "127.0.0.1:1", "--http", "127.0.0.1:0"
    )
    assert done.returncode == 2 and "bad.model" in done.stderr.splitlines()[-1]
