"""From a model's name, folder or registry to something that scores."""

import atexit
import shutil
import tempfile
from pathlib import Path

from models.bundle import SHIPPED, find_bundle, read_bundle
from models.manifest import MANIFEST
from models.pipeline import Pipeline
from reviewpulse.errors import UsageError
from reviewpulse.review import Review

_SAMPLE = Review("", "", "The battery is awful, but I love the look. It came on time.", "Good value")


def is_registry(spec: str) -> bool:
    """Whether `spec` is an S3 prefix, or a folder that a registry has been or can be started in."""
    if "://" in spec:
        return True
    folder = Path(spec).expanduser()
    if not folder.is_dir() or (folder / MANIFEST).exists() or ("/" not in spec and (SHIPPED / spec).is_dir()):
        return False
    # A new volume holds lost+found, and `retrain` can leave its notes before there is a bundle.
    names = {path.name for path in folder.glob("[!.]*")} - {"lost+found"}
    return names <= {"retraining"} or "bundles" in names


def load_model(spec: str) -> Pipeline:
    """A shipped model, the bundle in a folder, or a registry's current model. A Pipeline is a `Model`."""
    if not is_registry(spec):
        return load_bundle(spec)
    from models.registry import Registry

    registry = Registry(spec)
    return registry.load(registry.current())


def pinned_bundle(spec: str) -> str:
    """`spec` as `read_bundle` takes it. A registry's current bundle is copied, until the process ends."""
    if not is_registry(spec):
        return spec
    from models.registry import Registry

    registry, folder = Registry(spec), tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return str(registry.fetch(registry.current(), Path(folder)))


def warmed_up(model: Pipeline) -> Pipeline:
    """The first review compiles the model's code, which no batch should wait for."""
    model.score([_SAMPLE])
    return model


def load_bundle(spec: str) -> Pipeline:
    version, parts = read_bundle(spec)
    try:
        return Pipeline(version, parts)
    except ValueError as error:
        raise UsageError(f"Can't use the model in {find_bundle(spec)}: {error}.") from None
