"""What every Kafka client of ours shares: options, topics, and errors in plain words."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from reviewpulse.errors import ServiceError, UnavailableError, UsageError
from reviewpulse.settings import Settings

NEVER_EXPIRES = {"retention.ms": "-1", "retention.bytes": "-1"}
NO_RIGHT_TO_CREATE = (
    "The topic '{}' doesn't exist, and this Kafka user lacks the right to CREATE it. "
    "Ask for the topic or for that right."
)

_CLIENTS = (KafkaConsumer, KafkaProducer, KafkaAdminClient)
_CREATION_SECONDS = 20
# Another value for any of these would lose reviews or count aborted ones.
_FIXED_OPTIONS = frozenset(
    {"acks", "allow_auto_create_topics", "auto_offset_reset", "bootstrap_servers", "enable_auto_commit"}
    | {"enable_idempotence", "group_id", "isolation_level", "transactional_id"}
    | {"key_deserializer", "key_serializer", "value_deserializer", "value_serializer"}
)


@dataclass(frozen=True)
class TopicInfo:
    """`id` changes when a topic is deleted and made again. `rights` is None if the broker doesn't say.

    `led` lists the partitions that have a leader just now.
    """

    name: str
    id: str
    partitions: int
    led: tuple[int, ...]
    rights: frozenset[str] | None

    def require(self, right: str) -> None:
        if self.rights is not None and right not in self.rights:
            raise ServiceError(f"This Kafka user lacks the right to {right} on the topic '{self.name}'.")


def client_config(settings: Settings, client: Any) -> dict[str, Any]:
    """Arguments for one of kafka-python's client classes, with those of the user's options that it knows."""
    config = {
        "bootstrap_servers": settings.kafka.split(","),
        "client_id": "reviewpulse",
        "bootstrap_timeout_ms": 5000,
        "reconnect_backoff_max_ms": 2000,
    }
    for name, value in settings.kafka_options.items():
        if name in _FIXED_OPTIONS:
            raise UsageError(f"The Kafka option '{name}' can't be set: exact counts depend on ours.")
        if not any(name in known.DEFAULT_CONFIG for known in _CLIENTS):
            raise UsageError(f"kafka-python has no option '{name}'.")
        if name in client.DEFAULT_CONFIG:
            config[name] = _like_default(name, value, client.DEFAULT_CONFIG[name])
    return config


def _like_default(name: str, value: Any, default: Any) -> Any:
    """Variables hold only text, where the client wants a number or a truth value."""
    try:
        wanted = type(default)
        return msgspec.convert(value, wanted, strict=False) if wanted in (bool, int, float) else value
    except msgspec.ValidationError as error:
        raise UsageError(f"The Kafka option '{name}' is wrong: {error}.") from None


@contextmanager
def explained(settings: Settings) -> Iterator[None]:
    """Turn kafka-python's errors into ServiceError."""
    try:
        yield
    except errors.SaslAuthenticationFailedError:
        raise ServiceError(f"Kafka at {settings.kafka} refused the user name or password.") from None
    except errors.AuthorizationError as error:
        raise ServiceError(f"This Kafka user lacks a right: {error}.") from None
    except errors.KafkaConfigurationError as error:
        raise UsageError(f"The Kafka options are wrong: {error}.") from None
    except (errors.KafkaTimeoutError, errors.KafkaConnectionError, errors.NodeNotReadyError) as error:
        raise ServiceError(
            f"Can't reach Kafka at {settings.kafka} ({error}). Check the address and its TLS and SASL "
            "options, or start one with: reviewpulse local"
        ) from None
    except errors.KafkaError as error:
        kind = UnavailableError if isinstance(error, errors.RetriableError) else ServiceError
        raise kind(f"Kafka at {settings.kafka} failed: {error}.") from None


def connect_admin(settings: Settings) -> Any:
    with explained(settings):
        try:
            return KafkaAdminClient(**client_config(settings, KafkaAdminClient))
        except (ValueError, AssertionError, OSError) as error:
            raise UsageError(f"The Kafka options are wrong: {error}.") from None


def describe_topic(admin: Any, name: str) -> TopicInfo | None:
    """None if there is no such topic."""
    [topic] = admin.describe_topics([name])
    problem = errors.for_code(topic["error_code"])
    if problem is errors.UnknownTopicOrPartitionError:
        return None
    if problem is errors.TopicAuthorizationFailedError:
        raise ServiceError(f"This Kafka user lacks the right to DESCRIBE on the topic '{name}'.")
    if problem is not errors.NoError:
        raise problem(name)
    rights = topic.get("authorized_operations")
    return TopicInfo(
        name,
        str(topic.get("topic_id") or ""),
        len(topic["partitions"]),
        tuple(own["partition_index"] for own in topic["partitions"] if own["leader_id"] >= 0),
        frozenset(rights) if rights else None,
    )


def require_group(admin: Any, group: str) -> None:
    try:
        rights = admin.describe_groups([group])[group].get("authorized_operations")
    except errors.GroupAuthorizationFailedError:
        rights = ["nothing"]
    except errors.RetriableError:
        return  # A new cluster has no coordinator yet, and it checks rights before it says so.
    if rights and "READ" not in rights:
        raise ServiceError(f"This Kafka user lacks the right to READ on the group '{group}'.")


def find_or_create_topic(admin: Any, name: str, partitions: int, configs: Mapping[str, str]) -> TopicInfo:
    """A topic that exists is left as it is."""
    if topic := describe_topic(admin, name):
        return topic
    replicas = min(3, len(admin.describe_cluster()["brokers"]))
    configs = {**configs, "min.insync.replicas": str(max(1, replicas - 1))}
    try:
        admin.create_topics(
            {name: {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}}
        )
    except errors.TopicAlreadyExistsError:
        pass
    except errors.AuthorizationError:
        raise ServiceError(NO_RIGHT_TO_CREATE.format(name)) from None
    deadline = time.monotonic() + _CREATION_SECONDS
    while not (topic := describe_topic(admin, name)):
        if time.monotonic() > deadline:
            raise UnavailableError(f"Kafka created the topic '{name}', but doesn't show it yet.")
        time.sleep(0.05)
    return topic


def ensure_topic(settings: Settings) -> TopicInfo:
    """The reviews' topic. If we create it, it keeps everything, so that Redis can be rebuilt from it."""
    configs = NEVER_EXPIRES | {"message.timestamp.type": "LogAppendTime", "cleanup.policy": "delete"}
    if settings.compact:
        # A century, not the largest number: the broker adds this to the time.
        configs |= {"cleanup.policy": "compact", "delete.retention.ms": str(36_500 * 86_400_000)}
    with explained(settings), connect_admin(settings) as admin:
        return find_or_create_topic(admin, settings.topic, settings.partitions, configs)
