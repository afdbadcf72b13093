"""Real consumers, Kafka and Redis under steady traffic, and the faults to inflict on them."""

import itertools
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

from kafka.errors import KafkaError

from reviewpulse.kafka import connect_admin, describe_topic, ensure_topic, explained
from reviewpulse.local import KafkaServer, RedisServer, free_port
from reviewpulse.store.connection import connect
from tests.faults.proxy import LossyProxy
from tests.live import as_bytes, changed, eventually, plain_producer
from tests.stack import Stack

_SESSION_SECONDS = 6
_CHUNK = 100

FAULTS = (
    "kill_consumer", "freeze_consumer", "add_consumer", "stop_consumer", "restart_redis", "fill_redis",
    "restore_old_snapshot", "flush_redis", "lose_reply", "flush_scripts", "restart_broker", "kill_broker",
    "add_partition",
)  # fmt: skip


class Chaos(ExitStack):
    """The first consumer is never ended, so that its memory can be watched."""

    def __init__(self, folder, seed):
        super().__init__()
        self.folder, self.chance, self.inflicted = folder, random.Random(seed), Counter()
        self.consumers, self._frozen, self._numbers = [], {}, itertools.count()

    def __enter__(self):
        self.kafka = KafkaServer(self.folder / "kafka", free_port())
        self.redis = RedisServer(self.folder / "redis", free_port(), ["--appendonly", "no"])
        for server in (self.kafka, self.redis):
            self.callback(server.start().kill)
        self.client = self.enter_context(closing(connect(self.redis.url)))
        self.proxy = self.enter_context(LossyProxy(self.redis.port))
        self.stack = self.enter_context(closing(Stack(self.folder, self.kafka.address, self.proxy.url)))
        self.stack.env["REVIEWPULSE_KAFKA_OPTIONS__SESSION_TIMEOUT_MS"] = str(1000 * _SESSION_SECONDS)
        self.settings = changed(self.stack.settings, redis=self.redis.url)
        ensure_topic(self.settings)
        self.add_consumer()
        self.add_consumer()
        return self

    def endure(self, messages, faults):
        """Publish the messages, spread over the time that it takes to inflict the faults."""
        chunks = [messages[start : start + _CHUNK] for start in range(0, len(messages), _CHUNK)]
        self.client.save()
        with ThreadPoolExecutor(1) as traffic:
            for number, fault in enumerate(faults):
                share = chunks[
                    number * len(chunks) // len(faults) : (number + 1) * len(chunks) // len(faults)
                ]
                publishing = traffic.submit(self._publish, share)
                time.sleep(self.chance.uniform(0.1, 1))
                getattr(self, fault)()
                self.inflicted[fault] += 1
                publishing.result()
        for timer in self._frozen.values():
            timer.join()
        assert [consumer.poll() for consumer in self.consumers] == [None] * len(self.consumers)

    def _publish(self, chunks):
        """At least once, like any producer: after an error it can't know, and sends a chunk again."""
        pause, deadline = 2 / max(len(chunks), 1), time.monotonic() + 300
        while chunks:
            assert time.monotonic() < deadline
            with suppress(KafkaError):
                producer = plain_producer(self.settings, enable_idempotence=False, retries=0)
                try:
                    while chunks:
                        for future in [producer.send(self.settings.topic, as_bytes(m)) for m in chunks[0]]:
                            future.get(10)
                        chunks.pop(0)
                        time.sleep(pause)
                finally:
                    producer.close(timeout=0)

    def _awake(self, consumers):
        return [own for own in consumers if not (own in self._frozen and self._frozen[own].is_alive())]

    def _take_consumer(self):
        if not self._awake(self.consumers[1:]):
            self.add_consumer()
        consumer = self.chance.choice(self._awake(self.consumers[1:]))
        self.consumers.remove(consumer)
        return consumer

    def add_consumer(self):
        if len(self.consumers) >= 3 and self._awake(self.consumers[1:]):
            self.stop_consumer()
        log = self.folder / f"consumer-{next(self._numbers)}.log"
        with log.open("w") as file:
            self.consumers.append(self.stack.start("consume", stderr=file))
        # Before this line, a service that is down rightly ends the command.
        eventually(lambda: "Connected." in log.read_text() or self.consumers[-1].poll() is not None)
        assert self.consumers[-1].poll() is None, log.read_text()

    def kill_consumer(self):
        self._take_consumer().kill()

    def stop_consumer(self):
        consumer = self._take_consumer()
        consumer.terminate()
        assert consumer.wait(90) == 0

    def freeze_consumer(self):
        """It wakes while later faults are under way, with a batch that others have counted since."""
        consumer = self.chance.choice(eventually(lambda: self._awake(self.consumers)))
        consumer.send_signal(signal.SIGSTOP)
        self._frozen[consumer] = threading.Timer(_SESSION_SECONDS + 2, consumer.send_signal, [signal.SIGCONT])
        self._frozen[consumer].start()

    def restart_redis(self):
        self.client.shutdown(save=True)
        self.redis.stop()
        self.redis.start()

    def restore_old_snapshot(self):
        self.redis.kill()
        self.redis.start()

    def flush_redis(self):
        self.client.flushall()

    def lose_reply(self):
        self.proxy.lose_next_reply.set()
        # Traffic of its own, since a reply can be lost only if there is a write.
        message = {"product_id": "lost", "review_id": "x" * 500, "deleted": True}
        eventually(lambda: not self.proxy.lose_next_reply.is_set() or self._publish([[message] * _CHUNK]))

    def flush_scripts(self):
        self.client.script_flush()

    def fill_redis(self):
        self.client.config_set("maxmemory", 1)
        time.sleep(1.5)
        self.client.config_set("maxmemory", 0)

    def restart_broker(self):
        self.kafka.stop()
        self.kafka.start()

    def kill_broker(self):
        self.kafka.kill()
        self.kafka.start()

    def add_partition(self):
        with explained(self.settings), connect_admin(self.settings) as admin:
            topic = describe_topic(admin, self.settings.topic)
            admin.create_partitions({topic.name: topic.partitions + 1})
