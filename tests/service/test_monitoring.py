"""The metrics, the alert rules and the dashboard, with a real Prometheus."""

import json
import random
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import prometheus_client
import pytest
import yaml

from ops.kafka.broker import free_ports
from streamer.service.metrics import NODES, Histogram
from tests.service.harness import get, random_network, ring, until
from tests.service.tools import need

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "ops" / "prometheus"
RULES = [rule for group in yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((ROOT / "ops" / "grafana" / "dashboards" / "streamer.json").read_text())


def promtool(*arguments, **options):
    need("promtool")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, cwd=PROMETHEUS, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_histogram_filled_in_bulk_equals_the_client_librarys():
    rng = random.Random(0)
    values = [rng.choice([*NODES, 0, 11, 10**7, rng.randrange(5000)]) for _ in range(500)]
    ours, theirs = (
        Histogram("x", "x", NODES),
        prometheus_client.Histogram("streamer_x", "x", buckets=NODES, registry=None),
    )
    ours.observe_all(values)
    ours.observe(30, 3)
    for value in [*values, 30, 30, 30]:
        theirs.observe(value)
    assert ours.collect().samples == [sample for sample in theirs.collect()[0].samples if "created" not in sample.name]


def test_promtool_accepts_the_configuration_and_the_rules_tests():
    promtool("check", "config", "prometheus.yml")
    promtool("test", "rules", "alerts.test.yml")


@pytest.mark.parametrize("alert", [rule["alert"] for rule in RULES])
def test_each_alert_has_a_test_and_a_runbook_entry(alert):
    tests = yaml.safe_load((PROMETHEUS / "alerts.test.yml").read_text())["tests"]
    fires = {bool(case["exp_samples"]) for test in tests for case in test["promql_expr_test"] if alert in case["expr"]}
    assert fires == {True, False}
    assert f"\n## {alert}\n" in (ROOT / "docs" / "runbook.md").read_text()


def test_every_query_of_the_dashboard_returns_data(streams, serve, tmp_path):
    need("prometheus")
    service = serve(streams).consuming()
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "500ms"
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    config["scrape_configs"] = [
        {"job_name": "streamer", "static_configs": [{"targets": [f"127.0.0.1:{service.port}"]}]}
    ]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_ports(1)[0]}"
    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]

    def has_data(query):
        query = query.replace("$__rate_interval", "1m").replace("$job", ".*").replace("$instance", ".*")
        with suppress(OSError, ValueError):  # Prometheus is still starting
            found = json.loads(get(f"http://{address}/api/v1/query?{urlencode({'query': query})}")[1])
            assert found["status"] == "success", (query, found)
            return any(series["value"][1] != "NaN" for series in found["data"]["result"])

    streams.send([b"{ secret", random_network(50), ring(id="secret")], key=b"secret")
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert len(queries) > 20
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus, streams.feeding():
        try:
            for query in queries:
                print(query)
                until(lambda query=query: has_data(query))
        finally:
            prometheus.kill()

    exposed = service.get("/metrics")[1]
    promtool("check", "metrics", input=exposed)
    assert "secret" not in exposed
    for name in re.findall(r"streamer_\w+", " ".join(rule["expr"] for rule in RULES)):
        assert re.search(rf"^{name}[ {{]", exposed, re.MULTILINE), f"an alert uses {name}, which does not exist"
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    for name in re.findall(r"^# TYPE (streamer_(?!process)\w+)", exposed, re.MULTILINE):
        assert f"`{name}" in manual
