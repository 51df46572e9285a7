"""Two requests of Kafka's protocol that aiokafka lacks: they ask what this client is allowed to do."""

from aiokafka.protocol.admin import DescribeGroupsRequest_v3, DescribeGroupsResponse_v3
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Array, Boolean, Int16, Int32, Schema, String

READ, WRITE = 1 << 3, 1 << 4  # bits of the authorized operations, numbered as Kafka's AclOperation
_TEXT, _NUMBERS = String("utf-8"), Array(Int32)


class _MetadataResponse8(Response):
    API_KEY, API_VERSION = 3, 8
    _PARTITIONS = Array(
        ("error_code", Int16),
        ("partition", Int32),
        ("leader", Int32),
        ("leader_epoch", Int32),
        ("replicas", _NUMBERS),
        ("isr", _NUMBERS),
        ("offline", _NUMBERS),
    )
    _TOPICS = Array(
        ("error_code", Int16),
        ("topic", _TEXT),
        ("is_internal", Boolean),
        ("partitions", _PARTITIONS),
        ("operations", Int32),
    )
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", Array(("node_id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT))),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("cluster_operations", Int32),
    )


class _MetadataRequest8(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 3, 8, _MetadataResponse8
    SCHEMA = Schema(
        ("topics", Array(_TEXT)),
        ("create_topics", Boolean),
        ("with_cluster_operations", Boolean),
        ("with_topic_operations", Boolean),
    )


class TopicPermissionsRequest(Request[_MetadataRequest8]):
    API_KEY = 3

    def __init__(self, topics: list[str]) -> None:
        self._topics = topics

    def build(self, request_struct_class: type[_MetadataRequest8]) -> _MetadataRequest8:
        return request_struct_class(self._topics, False, False, True)


class _DescribeGroupsRequest3(DescribeGroupsRequest_v3):
    RESPONSE_TYPE = DescribeGroupsResponse_v3  # aiokafka reads the answer as version 2, which has no operations


class GroupPermissionsRequest(Request[_DescribeGroupsRequest3]):
    API_KEY = 15

    def __init__(self, group: str) -> None:
        self._group = group

    def build(self, request_struct_class: type[_DescribeGroupsRequest3]) -> _DescribeGroupsRequest3:
        return request_struct_class([self._group], True)
