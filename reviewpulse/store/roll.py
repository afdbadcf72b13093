"""Which models the running consumers score with, so that a rescore knows when it is finished."""

from collections.abc import Mapping
from typing import Any

import msgspec

from reviewpulse.store.connection import Script
from reviewpulse.store.keys import Keys


class Roll:
    """A consumer gives its id and field mapping. One that stops attending drops out after 15 seconds."""

    def __init__(self, client: Any, keys: Keys, own_id: str = "", fields: Mapping[str, str] = {}) -> None:
        self._client = client
        self._keys = keys
        self._roll = Script(client, keys, "roll")
        self._id = own_id
        self._fields = msgspec.json.encode(fields)

    def attend(self, model: str) -> None:
        self._roll(self._id, model, self._fields)

    def leave(self) -> None:
        self._roll(self._id)

    def models(self) -> set[str]:
        return {model.decode() for model in self._roll("")}

    def last_seen(self) -> tuple[str, dict[str, str]] | None:
        """The model and field mapping of the last consumer to attend, running or not."""
        model, fields = self._client.hmget(self._keys.meta, "model", "fields")
        return (model.decode(), msgspec.json.decode(fields)) if model else None
