"""What every Kafka client of ours shares: options, topics, and errors in plain words."""

import logging
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.admin import MemberToRemove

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


class Producer(KafkaProducer):  # type: ignore[misc]
    """Wait on each record's own future: kafka-python's `flush` fails when a batch was split."""

    def flush(self, timeout: float | None = None) -> None:
        """Only `close` flushes. If that raised, it would leave the client open and fail again at exit."""
        with suppress(errors.KafkaError):
            super().flush(timeout)


def _client_that_creates_no_topic(**config: Any) -> Any:
    """kafka-python drops this option, and a broker would make a deleted topic anew, as one that expires."""
    client = Producer.DEFAULT_CONFIG["kafka_client"](**config)
    client.cluster.config["allow_auto_create_topics"] = False
    return client


def client_config(settings: Settings, client: Any) -> dict[str, Any]:
    """Arguments for one of kafka-python's client classes, with those of the user's options that it knows."""
    config = {
        "bootstrap_servers": settings.kafka.split(","),
        "client_id": "reviewpulse",
        "bootstrap_timeout_ms": 5000,
        "reconnect_backoff_max_ms": 2000,
        "kafka_client": _client_that_creates_no_topic,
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


class _LastFailure(logging.Handler):
    """kafka-python reports every failed start as a time-out, and only logs the cause."""

    error: Exception | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            # A broker hangs up after a failed login, and that must not hide the reason.
            telling = not self.error or not isinstance(argument, errors.RetriableError)
            if (
                telling
                and isinstance(argument, Exception)
                and not isinstance(argument, errors.KafkaTimeoutError)
            ):
                self.error = argument


def connect_admin(settings: Settings) -> Any:
    failure, client_log = _LastFailure(), logging.getLogger("kafka.net.manager")
    client_log.addHandler(failure)
    with explained(settings):
        try:
            return KafkaAdminClient(**client_config(settings, KafkaAdminClient))
        except errors.KafkaTimeoutError as timeout:
            cause = failure.error or timeout
            # kafka-python drops a refusal that arrives together with the hang-up after it.
            if "socket disconnected" in str(cause) and "sasl_mechanism" in settings.kafka_options:
                raise ServiceError(
                    f"Kafka at {settings.kafka} hung up. It refused the user name or password, "
                    "or that port takes another security protocol."
                ) from None
            raise (
                cause if isinstance(cause, errors.KafkaError) else errors.KafkaConnectionError(cause)
            ) from None
        except (ValueError, AssertionError, OSError) as error:
            raise UsageError(f"The Kafka options are wrong: {error}.") from None
        finally:
            client_log.removeHandler(failure)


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
        # Removing a member that doesn't exist changes nothing, and takes the same right as joining.
        admin.remove_group_members(group, [MemberToRemove(f"nobody-{uuid.uuid4()}")])
    except errors.GroupAuthorizationFailedError:
        raise ServiceError(f"This Kafka user lacks the right to READ on the group '{group}'.") from None
    except errors.KafkaError:
        return  # Rights are checked first, so the group or its coordinator just isn't there yet.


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
