from pathlib import Path

import pytest
from click.testing import CliRunner

from streamer.cli import main
from streamer.cli.serve import serve as serve_command
from streamer.service import daemon, logs, resources


@pytest.fixture
def call(monkeypatch, tmp_path):
    """Runs `streamer serve` up to the start of the daemon: gives its settings, or the message it exits with."""
    started = []
    monkeypatch.setattr(daemon, "serve", started.append)
    monkeypatch.setattr(logs, "log_as_json", lambda level: None)

    def call(*arguments, toml=None, **env):
        if toml is not None:
            (tmp_path / "s.toml").write_bytes(toml.encode())
            arguments += ("--config", str(tmp_path / "s.toml"))
        result = CliRunner().invoke(main, ["serve", *arguments], env={"STREAMER_MODEL": "m", **env})
        assert result.exit_code == (0 if started else 2), result.output
        return started.pop() if started else result.output

    return call


def test_the_command_line_beats_the_environment_which_beats_the_file(call):
    toml = (
        '\ufeffgroup = "file"\r\nworkers = 3\r\ninput-topic = "file"\r\nexactly_once = true\r\nweight_column = "w"\r\n'
    )
    toml += 'bootstrap_servers = ["a:1", "[::1]:2"]\r\nheader = false'
    settings = call("--group", "line", toml=toml, STREAMER_GROUP="env", STREAMER_INPUT_TOPIC="env")
    assert (settings.group, settings.topics.input_topic, settings.workers) == ("line", "env", 3)
    assert settings.exactly_once and (settings.reading.weight, settings.reading.header) == ("w", False)
    assert settings.connection.addresses() == [("a", 1), ("::1", 2)]
    assert (settings.http, settings.model) == ("127.0.0.1:9464", Path("m"))


def test_every_option_has_a_variable_and_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    for option in serve_command.params:
        assert option.envvar == "STREAMER_" + option.opts[0][2:].upper().replace("-", "_")
        assert f"`{option.opts[0]}" in manual


@pytest.mark.parametrize(
    ("arguments", "named", "cause"),
    [
        ((), {"toml": "grup = 'x'"}, "unknown setting grup in"),
        ((), {"toml": "[kafka]\ngroup = 'x'"}, "unknown setting kafka"),
        ((), {"toml": "sasl_password = 'hunter2'"}, "unknown setting sasl_password"),
        ((), {"toml": "workers = 1.5"}, "--workers"),
        ((), {"toml": "group ="}, "is not TOML"),
        ((), {"STREAMER_WORKER": "2"}, "STREAMER_WORKER in the environment; did you mean STREAMER_WORKERS?"),
        (("--output-topic", "graphs"), {}, "never reads a topic that it writes"),
        (("--dead-letter-topic", "graphs"), {}, "--input-topic and --dead-letter-topic are both"),
        (("--input-topic", "a b"), {}, "no topic name"),
        (("--group", ""), {}, "--group"),
        (("--bootstrap-servers", "me:hunter2@kafka"), {}, "takes HOST:PORT"),
        (("--tls-ca-file", "ca.pem"), {}, "--tls-ca-file has no effect without --security-protocol"),
        (("--security-protocol", "sasl_ssl"), {}, "--sasl-username"),
    ],
)
def test_a_wrong_setting_is_named(call, arguments, named, cause):
    message = call(*arguments, **named)
    assert cause in message and "hunter2" not in message


def test_the_variables_that_kubernetes_adds_for_a_service_are_not_settings(call):
    links = {"STREAMER_PORT": "tcp://x", "STREAMER_SERVICE_HOST": "x", "STREAMER_PORT_9464_TCP_ADDR": "x"}
    assert call(KUBERNETES_SERVICE_HOST="x", **links).group == "streamer"
    assert "unknown setting" in call(**links)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/box", {"pod/memory.max": 1 << 30, "pod/box/memory.max": "max", "pod/box/cpu.max": "50000 100000"}),
        (
            "4:memory:/docker/hidden\n3:cpu,cpuacct:/docker/hidden",
            {"memory/memory.limit_in_bytes": 1 << 30, "cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000},
        ),
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_limits_come_from_the_container(monkeypatch, tmp_path, membership, files):
    for name, content in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "MEMBERSHIP", tmp_path / "membership")
    assert (resources.memory_limit(), resources.core_limit()) == (1 << 30, 1)


def test_a_large_model_leaves_less_memory_for_work(tmp_path):
    with (tmp_path / "large.model").open("wb") as model:
        model.truncate(80 << 20)
    small, large = (resources.Budget.of(2 << 30, tmp_path / name) for name in ("absent.model", "large.model"))
    assert (2 * small.held_bytes + small.work_bytes) >> 20 == 2048 - 512
    assert (2 * large.held_bytes + large.work_bytes) >> 20 == 2048 - 512 - 13 * 80
