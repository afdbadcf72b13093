"""Reading review files. The reader loads on first use, so that `--help` can import the flags alone."""

from typing import TYPE_CHECKING, Any

from reviewpulse.files.options import BadRow, ReadOptions

if TYPE_CHECKING:
    from reviewpulse.files.reader import read_reviews

__all__ = ["BadRow", "ReadOptions", "read_reviews"]


def __getattr__(name: str) -> Any:
    if name != "read_reviews":
        raise AttributeError(name)
    from reviewpulse.files.reader import read_reviews

    return read_reviews
