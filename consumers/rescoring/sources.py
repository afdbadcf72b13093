"""Where a rescore finds the text of reviews: in the topic, and in the archive."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kafka import KafkaConsumer, TopicPartition

from consumers.counting import Decoded, decoded
from consumers.feed import Batcher
from reviewpulse import kafka
from reviewpulse.errors import UsageError
from reviewpulse.settings import Settings
from reviewpulse.store.keys import partition_field
from reviewpulse.wire import Codec

_WAIT_MS = 250
_POSITION_MS = 20_000


class Chunk(NamedTuple):
    """`progress` holds once these reviews, and all before them, are written."""

    reviews: list[Decoded]
    progress: dict[str, int]


def topic_chunks(
    settings: Settings, checkpoints: Mapping[str, int], progress: Mapping[str, int]
) -> Iterator[Chunk]:
    """The records from `progress` up to the checkpoints. Those beyond are the consumers' to count."""
    with kafka.connect_admin(settings) as admin:
        topic = kafka.describe_topic(admin, settings.topic)
    if topic is None:
        return
    topic.require("READ")
    fields = {
        TopicPartition(topic.name, number): partition_field(topic.name, topic.id, number)
        for number in range(topic.partitions)
    }
    starts = {place: progress.get(field, 0) for place, field in fields.items()}
    stops = {p: checkpoints.get(fields[p], 0) for p in fields if checkpoints.get(fields[p], 0) != starts[p]}
    if not stops:
        return
    with KafkaConsumer(
        **{"fetch_max_bytes": 8 << 20, "fetch_max_wait_ms": 50, "metrics_enabled": False}
        | kafka.client_config(settings, KafkaConsumer),
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        allow_auto_create_topics=False,
    ) as client:
        client.assign(list(stops))
        for place, stop in stops.items():
            # A checkpoint goes back only when Kafka has lost records, and then offsets are used again.
            client.seek(place, starts[place] if starts[place] < stop else 0)
        codec = Codec(settings.fields)
        for records, reached in _read(client, stops):
            yield Chunk(list(decoded(codec, records, [])), {fields[p]: at for p, at in reached.items()})


def _read(client: Any, stops: dict[Any, int]) -> Iterator[tuple[list[Any], dict[Any, int]]]:
    batcher = Batcher(client.poll)
    while stops:
        records, offsets = batcher.take(_WAIT_MS)
        reached = {place: offsets[place.partition] for place in stops if place.partition in offsets}
        if not records:
            # This raises if Kafka has gone, where polling would wait for ever.
            stops = {place: min(end, stops[place]) for place, end in client.end_offsets(list(stops)).items()}
            # Markers and expired records move the client on without giving us a record.
            reached = {place: client.position(place, _POSITION_MS) or 0 for place in stops}
        reached = {place: min(offset, stops[place]) for place, offset in reached.items()}
        yield records, reached
        for place, offset in reached.items():
            if offset == stops[place]:
                client.pause(place)
                del stops[place]


def check_archive(location: str, topic: str) -> None:
    from reviewpulse.archive import Archive

    manifest = Archive(location).manifest()
    if manifest is None:
        raise UsageError(f"There is no archive at {location}.")
    topics = {field.partition("/")[0] for field in manifest.positions}
    if topics and topic not in topics:
        raise UsageError(f"{location} is the archive of the topic '{min(topics)}', not of '{topic}'.")


def archive_chunks(location: str, progress: Mapping[str, int]) -> Iterator[Chunk]:
    """The records of each file that `progress` doesn't name."""
    from reviewpulse.archive import Archive

    archive = Archive(location)
    stem = f"{archive.location} "
    noted = {field.removeprefix(stem) for field in progress if field.startswith(stem)}
    done = set(noted)

    def finished() -> dict[str, int]:
        new = done - noted
        noted.update(new)
        return {stem + name: 1 for name in new}

    for records in archive.walk(done):
        yield Chunk([(record.review, record) for record in records], finished())
    yield Chunk([], finished())
