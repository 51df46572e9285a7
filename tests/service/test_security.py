"""TLS, SASL and ACLs against Apache Kafka. The tests' own clients use its plain listener, as a super user."""

import subprocess

import pytest
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType

from ops.kafka.broker import Cluster
from tests.service.harness import Streams, ring, streamer, until
from tests.service.tools import need, need_kafka

PASSWORD, KEY_PASSWORD = "correct-horse-7", "battery-staple-9"


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """An authority, and from it a broker's certificate for 127.0.0.1 alone and a client's with an encrypted key."""
    need("openssl")
    folder = tmp_path_factory.mktemp("pki")

    def issue(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", "-days", "2", "-subj", f"/CN={name}", "-out", f"{name}.pem", *key]
        subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)

    signed = ("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
    issue("ca", "-noenc", "-addext", "keyUsage=keyCertSign")
    issue("broker", "-noenc", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    issue("client", "-passout", f"pass:{KEY_PASSWORD}", *signed)
    (folder / "keystore.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
    (folder / "password").write_bytes(f"{PASSWORD}\r\n".encode())
    return folder


@pytest.fixture(scope="module")
def secured(pki):
    need_kafka()
    login = "org.apache.kafka.common.security.{} required {};".format
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pki / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pki / "ca.pem",
        "listener.name.tls.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl.plain.sasl.jaas.config": login("plain.PlainLoginModule", f'user_app="{PASSWORD}"'),
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": login("scram.ScramLoginModule", ""),
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": login("scram.ScramLoginModule", ""),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=client",
    }
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name=app,password={PASSWORD}]" for bits in (256, 512)]
    with Cluster(settings=settings, listeners={"TLS": "SSL", "SASL": "SASL_SSL"}, format_options=users) as cluster:
        yield cluster


def tls(cluster, pki, host="127.0.0.1"):
    server = ["--bootstrap-servers", f"{host}:{cluster.ports[0]['TLS']}", "--security-protocol", "SSL"]
    return [*server, "--tls-ca-file", pki / "ca.pem"]


def certificate(pki):
    return ["--tls-cert-file", pki / "client.pem", "--tls-key-file", pki / "client.key"]


def sasl(cluster, pki, mechanism):
    server = ["--bootstrap-servers", f"127.0.0.1:{cluster.ports[0]['SASL']}", "--security-protocol", "SASL_SSL"]
    return [*server, "--tls-ca-file", pki / "ca.pem", "--sasl-mechanism", mechanism, "--sasl-username", "app"]


def grant(streams, *wanted):
    """From the ACLs that docs/security.md lists."""
    acls = {
        "input": (ResourceType.TOPIC, streams.input, ResourcePatternType.LITERAL, AclOperation.READ),
        "output": (ResourceType.TOPIC, streams.output, ResourcePatternType.LITERAL, AclOperation.WRITE),
        "dead": (ResourceType.TOPIC, streams.dead, ResourcePatternType.LITERAL, AclOperation.WRITE),
        "group": (ResourceType.GROUP, streams.group, ResourcePatternType.LITERAL, AclOperation.READ),
        "transactions": (
            ResourceType.TRANSACTIONAL_ID,
            f"{streams.group}-",
            ResourcePatternType.PREFIXED,
            AclOperation.WRITE,
        ),
        "see output": (ResourceType.TOPIC, streams.output, ResourcePatternType.LITERAL, AclOperation.DESCRIBE),
    }
    bindings = [AclBinding(*acls[name][:3], "User:app", "*", acls[name][3], AclPermissionType.ALLOW) for name in wanted]
    for created in streams.admin.create_acls(bindings).values():
        created.result()


def answers_and_tells_no_secret(streams, service):
    streams.send([ring(), b"{"], partition=0)
    service.ready()
    assert streams.audit().codes() == [None, "invalid_json"]
    until(lambda: streams.committed()[0] == 2)
    shown = service.log + service.get("/metrics")[1] + service.get("/readyz")[1]
    assert PASSWORD not in shown and KEY_PASSWORD not in shown


def test_tls_with_a_client_certificate(secured, pki, serve):
    streams = Streams(secured.address)
    env = {"STREAMER_TLS_KEY_PASSWORD": KEY_PASSWORD}
    answers_and_tells_no_secret(streams, serve(streams, *tls(secured, pki), *certificate(pki), env=env))


@pytest.mark.parametrize(("mechanism", "transactions"), [("PLAIN", False), ("SCRAM-SHA-512", True)])
def test_sasl_with_only_the_documented_acls(secured, pki, serve, mechanism, transactions):
    streams = Streams(secured.address)
    grant(streams, "input", "output", "dead", "group", *["transactions"] * transactions)
    options = [*sasl(secured, pki, mechanism), "--sasl-password-file", pki / "password"]
    options += ["--exactly-once"] * transactions
    answers_and_tells_no_secret(streams, serve(streams, *options))
    assert streamer("check", *streams.options, *options).returncode == 0


def test_missing_permissions_are_named_and_nothing_is_committed_without_them(secured, pki, serve):
    streams = Streams(secured.address)
    grant(streams, "input", "see output", "dead")
    options, env = sasl(secured, pki, "SCRAM-SHA-256"), {"STREAMER_SASL_PASSWORD": PASSWORD}
    service = serve(streams, *options, env=env)
    streams.send([ring()], partition=0)
    checked = streamer("check", *streams.options, *options, "--exactly-once", env=env)
    errors = [line for line in checked.stdout.splitlines() if line.startswith("error")]
    assert checked.returncode == 1 and len(errors) == 3, checked.stdout + checked.stderr
    assert "Write is not allowed" in errors[0] and "group" in errors[1] and "transactional id" in errors[2]

    service.wait_for_log("Read on the group", 900)
    grant(streams, "group")
    service.wait_for_log("Write on the topic")
    assert streams.committed()[0] == 0
    grant(streams, "output")
    assert streams.audit().codes() == [None] and PASSWORD not in service.log


def test_a_peer_that_cannot_be_trusted_or_does_not_trust_us_is_refused_with_the_cause(secured, pki):
    key, wrong = {"STREAMER_TLS_KEY_PASSWORD": KEY_PASSWORD}, "wrong-secret-3"
    cases = [
        ([*tls(secured, pki, "localhost"), *certificate(pki)], key, "Hostname mismatch"),
        ([*tls(secured, pki)[:-2], *certificate(pki)], key, "certificate is not trusted"),
        (tls(secured, pki), {}, "--tls-"),
        ([*tls(secured, pki), *certificate(pki)], {"STREAMER_TLS_KEY_PASSWORD": wrong}, "encrypted key"),
        (sasl(secured, pki, "PLAIN"), {"STREAMER_SASL_PASSWORD": wrong}, "Authentication failed"),
        (sasl(secured, pki, "SCRAM-SHA-256"), {"STREAMER_SASL_PASSWORD": wrong}, "Authentication failed"),
        (sasl(secured, pki, "PLAIN"), {}, "STREAMER_SASL_PASSWORD"),
    ]
    for options, env, cause in cases:
        done = streamer("check", *options, env=env)
        assert done.returncode == 2 and cause in done.stderr and wrong not in done.stderr, done.stderr
