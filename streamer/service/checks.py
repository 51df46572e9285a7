"""Whether a cluster suits the service: topics, replication, size limits and permissions. It changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from aiokafka.client import CoordinationType
from aiokafka.errors import (
    CoordinatorNotAvailableError,
    GroupAuthorizationFailedError,
    TransactionalIdAuthorizationFailed,
    UnknownTopicOrPartitionError,
)
from aiokafka.protocol.admin import DescribeConfigsRequest

from streamer.service.cluster import Cluster, connect, topic_problem
from streamer.service.permissions import READ, WRITE, GroupPermissionsRequest, TopicPermissionsRequest
from streamer.service.settings import Connection, Topics, transactional_id

Verdict = Literal["ok", "warning", "error"]
RESULT_BYTES = 16 << 10
_TOPIC_RESOURCE, _BROKER_RESOURCE = 2, 4
_CONFIGS = ["max.message.bytes", "min.insync.replicas", "cleanup.policy", "retention.ms"]


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    subject: str
    text: str


async def check_cluster(
    connection: Connection, topics: Topics, group: str, exactly_once: bool, max_message_bytes: int
) -> list[Finding]:
    async with connect(connection) as cluster:
        metadata = (await cluster.ask(TopicPermissionsRequest(list(topics.options())))).to_object()
        findings = [Finding("ok", "cluster", f"{len(metadata['brokers'])} broker(s) at {connection.bootstrap_servers}")]
        described = {topic["topic"]: topic for topic in metadata["topics"]}
        limits: dict[str, int] = {}
        for name, option in topics.options().items():
            topic = described[name]
            if problem := topic_problem(name, option, topic["error_code"]):
                if topic["error_code"] == UnknownTopicOrPartitionError.errno and await _creates_topics(cluster):
                    findings.append(Finding("warning", name, "does not exist yet; the broker creates it on first use"))
                else:
                    findings.append(Finding("error", name, problem))
                continue
            configs = await _configs(cluster, name)
            verdicts = [_permission(topic, reads=name == topics.input_topic), *_replication(topic, configs)]
            if configs:
                limits[name] = int(configs["max.message.bytes"])
                verdicts += [_size(name, topics, limits, max_message_bytes), *_retention(configs)]
            else:
                verdicts.append(("warning", "size limit and retention not checked: that needs DescribeConfigs"))
            findings += [Finding(verdict, name, text) for verdict, text in verdicts]
        findings.append(await _group(cluster, group))
        if exactly_once:
            findings.append(await _transactions(cluster, transactional_id(group, topics.input_topic, 0)))
    return findings


async def _configs(cluster: Cluster, topic: str) -> dict[str, str]:
    ((*_, entries),) = (await cluster.ask(DescribeConfigsRequest([(_TOPIC_RESOURCE, topic, _CONFIGS)]))).resources
    return {name: value for name, value, *_ in entries}


async def _creates_topics(cluster: Cluster) -> bool:
    broker = cluster.client.get_random_node()
    request = DescribeConfigsRequest([(_BROKER_RESOURCE, str(broker), ["auto.create.topics.enable"])])
    ((*_, entries),) = (await cluster.client.send(broker, request)).resources
    return any(value == "true" for _, value, *_ in entries)


def _permission(topic: dict[str, Any], *, reads: bool) -> tuple[Verdict, str]:
    operation, bit = ("Read", READ) if reads else ("Write", WRITE)
    if topic["operations"] & bit:
        return "ok", f"{operation} is allowed"
    return "error", f"{operation} is not allowed: grant this client's principal an ACL for it"


def _replication(topic: dict[str, Any], configs: dict[str, str]) -> Iterator[tuple[Verdict, str]]:
    partitions = topic["partitions"]
    copies = min(len(partition["replicas"]) for partition in partitions)
    in_sync = min(len(partition["isr"]) for partition in partitions)
    needed = int(configs.get("min.insync.replicas", 1))
    shape = f"{len(partitions)} partition(s), replication factor {copies}"
    if leaderless := sorted(partition["partition"] for partition in partitions if partition["leader"] < 0):
        yield "error", f"{shape}; no leader for partitions {leaderless}"
    elif in_sync < min(needed, copies):
        yield "error", f"{shape}; writes are refused: {in_sync} in sync, and min.insync.replicas is {needed}"
    elif copies == 1:
        yield "warning", f"{shape}: losing a broker's disk loses records"
    elif in_sync < copies:
        yield "warning", f"{shape}; only {in_sync} in sync"
    elif configs and needed < 2:
        yield "warning", f"{shape}; with min.insync.replicas of 1 an acknowledged record may have one copy"
    else:
        yield "ok", shape


def _size(name: str, topics: Topics, limits: dict[str, int], max_message_bytes: int) -> tuple[Verdict, str]:
    limit = limits[name]
    fact = f"max.message.bytes is {limit:,}"
    if name == topics.input_topic and limit < max_message_bytes:
        return "warning", f"{fact}: producers cannot send graphs up to --max-message-bytes, {max_message_bytes:,}"
    if name != topics.input_topic and limit < RESULT_BYTES:
        return "error", f"{fact}: raise it to {RESULT_BYTES:,} or more"
    if name == topics.dead_letter_topic and limit < limits.get(topics.input_topic, 0):
        return "warning", f"{fact}, less than the input topic's: a longer dead letter becomes a stub"
    return "ok", fact


def _retention(configs: dict[str, str]) -> Iterator[tuple[Verdict, str]]:
    if "compact" in configs["cleanup.policy"]:
        yield (
            "warning",
            "cleanup.policy is compact: messages without a key are refused, and older ones of a key deleted",
        )
    hours = int(configs["retention.ms"]) / 3_600_000
    if 0 <= hours < 24:
        yield "warning", f"retention.ms keeps records for only {hours:.3g} hours"


async def _group(cluster: Cluster, group: str) -> Finding:
    subject = f"group {group}"
    try:
        coordinator = await cluster.client.coordinator_lookup(CoordinationType.GROUP, group)
        (found,) = (await cluster.client.send(coordinator, GroupPermissionsRequest(group))).to_object()["groups"]
    except GroupAuthorizationFailedError:
        found = {"error_code": 0, "authorized_operations": 0}
    except CoordinatorNotAvailableError:
        found = {"error_code": CoordinatorNotAvailableError.errno}
    if found["error_code"]:
        return Finding("warning", subject, "not checked: the cluster has no coordinator for it yet; try again")
    if not found["authorized_operations"] & READ:
        return Finding("error", subject, "Read is not allowed: grant this client's principal an ACL for it")
    return Finding("ok", subject, f"Read is allowed; {len(found['members'])} instance(s) running")


async def _transactions(cluster: Cluster, name: str) -> Finding:
    """Kafka offers no test of Write on a transactional id that would not fence the instance that is using it."""
    subject = f"transactional id {name}"
    try:
        await cluster.client.coordinator_lookup(CoordinationType.TRANSACTION, name)
    except TransactionalIdAuthorizationFailed:
        return Finding("error", subject, "not allowed: grant Write on the transactional ids that start with --group")
    except CoordinatorNotAvailableError:
        return Finding(
            "warning", subject, "no coordinator yet; if that lasts, see transaction.state.log.* on the brokers"
        )
    return Finding("ok", subject, "Describe is allowed; the service also needs Write")
