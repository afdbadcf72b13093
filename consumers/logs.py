"""Logs on stderr: sentences for a terminal, otherwise one JSON object a line."""

import logging
import sys
from datetime import UTC, datetime

import msgspec

from reviewpulse.terminal import printable

_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}


class _Formatter(logging.Formatter):
    def __init__(self, for_people: bool) -> None:
        super().__init__()
        self._for_people = for_people

    def format(self, record: logging.LogRecord) -> str:
        facts = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            facts["exception"] = self.formatException(record.exc_info)
        moment = datetime.fromtimestamp(record.created, UTC)
        if self._for_people:
            details = "".join(f" {name}={value}" for name, value in facts.items())
            return printable(f"{moment:%H:%M:%S} {record.getMessage()}{details}")
        line = {"time": moment, "level": record.levelname.lower(), "message": record.getMessage()}
        return msgspec.json.encode(
            line | {"logger": record.name, "pid": record.process} | facts, enc_hook=str
        ).decode()


def start_logging(verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(sys.stderr.isatty()))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    # Never DEBUG: at that level kafka-python logs its options, passwords included.
    client_log = logging.getLogger("kafka")
    client_log.setLevel(logging.INFO if verbose else logging.WARNING)
    client_log.propagate = verbose
