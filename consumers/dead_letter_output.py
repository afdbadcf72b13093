"""Dead letters for people: a table, JSON Lines, or a file to correct and publish again."""

import sys
from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from consumers.dead_letters import DeadLetter
from reviewpulse.errors import InvalidReviewError, UsageError
from reviewpulse.settings import Settings
from reviewpulse.terminal import printable, table
from reviewpulse.wire import Codec


def print_table(letters: Iterable[DeadLetter], limit: int) -> None:
    reasons: Counter[str] = Counter()
    latest: deque[list[str]] = deque(maxlen=limit or None)
    for letter in letters:
        # What follows the bracket names a byte's position, and would make every reason different.
        reasons[letter.reason.partition(" (")[0]] += 1
        value = "(null)" if letter.size is None else letter.value[:300].decode(errors="replace")
        latest.append(
            [str(letter.partition), str(letter.offset), printable(letter.reason, 70), printable(value, 60)]
        )
    if not reasons:
        print("There are no dead letters.")
        return
    print(table(["Records", "Reason"], [[f"{n:,}", reason] for reason, n in reasons.most_common()], "><"))
    print(f"\nThe latest {len(latest):,} of {reasons.total():,}:")
    print(table(["Partition", "Offset", "Reason", "Value"], list(latest), ">><<"))


def print_json(letters: Iterable[DeadLetter]) -> None:
    for letter in letters:
        sys.stdout.buffer.write(
            msgspec.json.encode(letter._asdict() | {"truncated": letter.truncated}) + b"\n"
        )


def export(letters: Iterable[DeadLetter], settings: Settings, path: Path) -> None:
    """One line for each, under our own field names, which is what `publish` reads."""
    codec, written = Codec(settings.fields), 0
    try:
        file = path.open("xb")
    except FileExistsError:
        raise UsageError(f"{path} exists, and may hold corrections. Give a new file's name.") from None
    with file:
        for letter in letters:
            file.write(msgspec.json.encode(_correctable(letter, codec)) + b"\n")
            written += 1
    print(f"Wrote {written:,} dead letters. Correct them, then: reviewpulse publish {path}", file=sys.stderr)


def _correctable(letter: DeadLetter, codec: Codec) -> dict[str, Any]:
    about: dict[str, Any] = {"reason": letter.reason, "partition": letter.partition, "offset": letter.offset}
    if letter.truncated:
        about["truncated"] = True
    # Without a time of its own the review was dated by its record, and should stay so.
    blank = {"product_id": None, "review_id": None, "timestamp": letter.timestamp}
    found = {}
    with suppress(InvalidReviewError):
        found = codec.unchecked_fields(letter.value)
    if not {"product_id", "review_id"} <= found.keys():
        about["value"] = letter.value.decode(errors="replace")
    return blank | found | {"dead_letter": about}
