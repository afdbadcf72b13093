"""Labelled paragraphs and sentences, read from JSON Lines."""

import re
import zlib
from collections.abc import Sequence
from typing import Literal, TypeVar

import fsspec
import msgspec

from reviewpulse.errors import UsageError

Record = TypeVar("Record")


class Paragraph(msgspec.Struct):
    """`sentences` are spans of `text`, in code points."""

    text: str
    sentences: list[tuple[int, int]]
    genre: str = ""


class Mention(msgspec.Struct):
    category: str


class Sentence(msgspec.Struct):
    """A `label_source` of no_annotation marks a neutral label that only means that no opinion was marked.

    `positive` is a teacher's probability, in place of a label.
    """

    text: str
    label: Literal["pos", "neg", "neu", "mixed"] | None = None
    aspects: list[Mention] | None = None
    source: str = ""
    label_source: str = ""
    positive: float | None = None

    @property
    def rejoined(self) -> str:
        """The text with contractions that a set's tokeniser took apart ("don ' t") put back together."""
        return re.sub(r" ' (?=(t|s|m|d|re|ve|ll)\b)", "'", self.text)


def read_records(paths: Sequence[str], record: type[Record]) -> list[Record]:
    decoder, records = msgspec.json.Decoder(record), []
    for path in paths:
        read = 0
        try:
            with fsspec.open(path, compression="infer") as file:
                for line in file:
                    if line.strip():
                        records.append(decoder.decode(line))
                    read += 1
        except (ValueError, EOFError, zlib.error) as error:
            raise UsageError(f"{path}, line {read + 1}: {error}.") from None
    return records
