from dataclasses import replace
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def other(tmp_path_factory):
    """A bundle whose topics and aspects have other names than the shipped model's."""
    from models.bundle import read_bundle, write_bundle
    from models.loading import load_model

    folder, parts = tmp_path_factory.mktemp("other"), read_bundle("fast")[1]
    renamed = {
        role: replace(parts[role], labels=tuple(f"other {label}" for label in parts[role].labels))
        for role in ("topic", "aspects")
    }
    version = write_bundle(folder, renamed)
    return SimpleNamespace(folder=str(folder), version=version, model=load_model(str(folder)))


@pytest.fixture
def registry(tmp_path):
    """A new one, in a folder that exists."""
    from models.registry import Registry

    (tmp_path / "registry").mkdir()
    return Registry(str(tmp_path / "registry"))
