"""One Apache Kafka node, both broker and KRaft controller."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from reviewpulse.local.cache import java_home, kafka_classpath
from reviewpulse.local.ports import LOOPBACK, free_port
from reviewpulse.local.server import Server

_JAVA_OPTIONS = (
    "-Xms256m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.awt.headless=true",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSS",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)

_ONE_SMALL_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": (
        "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL"
    ),
    # Relative, so that the data folder can be moved and its name needs no escaping.
    "log.dirs": "records",
    "log.retention.ms": -1,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
}


class KafkaServer(Server):
    """`overrides` are server properties, and win over ours; None removes one.

    `format_arguments` go to Kafka's storage tool when the data folder is new, as in ["--add-scram", ...].
    The nodes of a cluster share a `cluster_id`, and override node.id and controller.quorum.voters.
    """

    name = "Kafka"

    def __init__(
        self,
        data_dir: Path | str,
        port: int,
        overrides: Mapping[str, object] | None = None,
        *,
        controller_port: int | None = None,
        cluster_id: str = "reviewpulse-local-node",
        format_arguments: Sequence[str] = (),
        java_options: Sequence[str] = (),
        ready: str = "Kafka Server started",
    ) -> None:
        super().__init__(data_dir, port, ready)
        self.overrides = dict(overrides or {})
        self.controller_port = controller_port or free_port()
        self.cluster_id = cluster_id
        self.format_arguments = list(format_arguments)
        self.java_options = list(java_options)

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def _properties(self) -> dict[str, object]:
        controller = f"{LOOPBACK}:{self.controller_port}"
        return {
            **_ONE_SMALL_NODE,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            # A static quorum: a dynamic one would store the controller's port with the data.
            "controller.quorum.voters": f"1@{controller}",
            **self.overrides,
        }

    def _commands(self) -> list[Sequence[str | Path]]:
        properties = self._properties()
        lines = [f"{name}={value}\n" for name, value in properties.items() if value is not None]
        (self.data_dir / "server.properties").write_text("".join(lines))
        java = [str(java_home() / "bin" / "java"), *_JAVA_OPTIONS, *self.java_options]
        java += ["-cp", kafka_classpath()]
        serve = [*java, "kafka.Kafka", "server.properties"]
        if (self.data_dir / str(properties["log.dirs"]) / "meta.properties").exists():
            return [serve]
        storage = [*java, "kafka.tools.StorageTool", "format", "--config", "server.properties"]
        return [[*storage, f"--cluster-id={self.cluster_id}", *self.format_arguments], serve]
