"""From a model's name or folder to something that scores."""

from models.bundle import find_bundle, read_bundle
from models.pipeline import Pipeline
from reviewpulse.errors import UsageError


def load_model(spec: str) -> Pipeline:
    """The shipped model of that name, or the bundle in that folder. A Pipeline is a `Model`."""
    version, parts = read_bundle(spec)
    try:
        return Pipeline(version, parts)
    except ValueError as error:
        raise UsageError(f"Can't use the model in {find_bundle(spec)}: {error}.") from None
