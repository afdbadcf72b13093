"""An evaluation as one HTML page, with no script and nothing to fetch."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

CLOUD_WIDTH, CLOUD_HEIGHT = 480, 280
_SMALLEST, _LARGEST = 11, 54
_LETTER_WIDTH = 0.6
_MOST_TOPICS = 30


class Placed(NamedTuple):
    """A word's box in a cloud, by its centre."""

    word: str
    times: int
    x: float
    y: float
    width: float
    size: float

    def overlaps(self, other: "Placed") -> bool:
        return (
            2 * abs(self.x - other.x) < self.width + other.width + 8
            and 2 * abs(self.y - other.y) < self.size + other.size + 2
        )


def cloud(counts: Mapping[str, int]) -> list[Placed]:
    """Each word at the first free place on a spiral, the commonest first. One that finds none is left out."""
    placed: list[Placed] = []
    most = max(counts.values(), default=1)
    for word, count in counts.items():
        size = max(_SMALLEST, _LARGEST * math.sqrt(count / most))
        width = size * _LETTER_WIDTH * len(word)
        for step in range(1500):
            angle, reach = step * 0.3, step / 1500 * 0.65
            x, y = reach * CLOUD_WIDTH * math.cos(angle), reach * CLOUD_HEIGHT * math.sin(angle)
            box = Placed(word, count, x, y, width, size)
            inside = 2 * abs(x) + width < CLOUD_WIDTH and 2 * abs(y) + size < CLOUD_HEIGHT
            if inside and not any(map(box.overlaps, placed)):
                placed.append(box)
                break
    return placed


def _largest_topics(confusion: Mapping[str, Mapping[str, int]]) -> tuple[list[str], list[str]]:
    """The rows and columns of a matrix that fits a page."""
    rows = sorted(sorted(confusion, key=lambda name: -sum(confusion[name].values()))[:_MOST_TOPICS])
    others = sorted({name for row in rows for name in confusion[row]} - set(rows))
    return rows, (rows + others)[:_MOST_TOPICS]


def render(evaluation: Mapping[str, Any]) -> str:
    environment = Environment(
        loader=PackageLoader("batch.evaluation", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share: f"{100 * share:.1f}%"
    environment.filters["points"] = lambda share: f"{100 * share:.2f}"
    environment.filters["whole"] = "{:,}".format
    return environment.get_template("page.html").render(
        evaluation, cloud=cloud, cloud_size=(CLOUD_WIDTH, CLOUD_HEIGHT), largest_topics=_largest_topics
    )
