"""A retrained part remembers the weights that it had before any retraining: its origin.

Each night's correction is learned anew from the origin. Piled on the last night's, corrections would fit
the same reviews ever more closely, and would keep what they learned from reviews since deleted.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
from numpy.typing import NDArray

from models.manifest import Part, Training

_ORIGIN = "origin"
_PREFIX = f"{_ORIGIN}."


def origin_of(part: Part) -> Part:
    if not (origin := part.options.get(_ORIGIN)):
        return part
    tensors = {
        name: part.tensors.get(_PREFIX + name, tensor)
        for name, tensor in part.tensors.items()
        if not name.startswith(_PREFIX)
    }
    options = {name: value for name, value in part.options.items() if name != _ORIGIN} | origin["options"]
    training = msgspec.convert(origin["training"], Training)
    return replace(part, tensors=tensors, options=options, labels=tuple(origin["labels"]), training=training)


def adapted(
    origin: Part,
    tensors: Mapping[str, NDArray[Any]],
    options: Mapping[str, float],
    labels: tuple[str, ...],
    reviews: int,
) -> Part:
    """`origin` with these in place of its own, which `origin_of` can bring back."""
    remembered = {
        "options": {name: origin.options[name] for name in options},
        "labels": list(origin.labels),
        "training": msgspec.to_builtins(origin.training),
    }
    method = f"{origin.training.method} Then corrected in Keras on {reviews:,} of the shop's own reviews."
    return replace(
        origin,
        tensors={**origin.tensors, **tensors, **{_PREFIX + name: origin.tensors[name] for name in tensors}},
        options={**origin.options, **options, _ORIGIN: remembered},
        labels=labels,
        training=Training(method.strip(), [*origin.training.data, "The shop's own reviews"]),
    )
