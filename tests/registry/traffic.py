import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count

from reviewpulse.store.connection import connect
from reviewpulse.store.keys import Keys
from reviewpulse.store.reader import Reader
from tests.live import as_bytes, plain_producer, some_messages


def models_in(settings):
    with closing(connect(settings.redis)) as client:
        return Reader(client, Keys(settings.prefix)).models()


@contextmanager
def traffic(settings, earlier):
    """New reviews, and edits and deletions of the `earlier` ones, until the block ends."""
    stop, chance = threading.Event(), random.Random(0)

    def publish():
        with closing(plain_producer(settings)) as producer:
            for seed in count(100):
                messages = some_messages(12, seed=seed, products=1)
                for message in messages[:8]:
                    target = chance.choice(earlier)
                    message |= {name: target[name] for name in ("product_id", "review_id")}
                messages[0]["deleted"] = True
                for future in [producer.send(settings.topic, as_bytes(message)) for message in messages]:
                    future.get(120)
                if stop.wait(0.1):
                    return

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(publish)
        try:
            yield
        finally:
            stop.set()
        running.result()
