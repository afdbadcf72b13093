"""The registry and its commands, on disk and on S3."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from models.bundle import read_bundle
from models.loading import load_model, pinned_bundle
from models.registry import MovedError, Registry
from models.serving import serving
from reviewpulse.errors import ServiceError, UsageError
from tests.live import eventually, shipped_model
from tests.s3 import s3_bucket


@pytest.fixture
def bucket():
    with s3_bucket("registries"):
        yield "s3://registries"


def states(registry):
    return {listed.version: listed.state for listed in registry.bundles()}


def test_promotion_and_rollback_on_s3(bucket, other, tmp_path):
    registry, fast = Registry(f"{bucket}/models"), shipped_model().version
    assert states(registry) == {fast: "current"}
    assert registry.add(other.folder, {"evaluation.json": b"{}"}) == other.version
    assert states(registry) == {fast: "current", other.version: "candidate"}

    registry.promote(other.version, expected=fast)
    assert load_model(f"{bucket}/models/").topics == other.model.topics
    assert (registry.fetch(other.version, tmp_path / "copy") / "evaluation.json").read_bytes() == b"{}"

    before = registry.pointer()
    assert registry.rollback().version == fast
    assert states(registry) == {fast: "current", other.version: "rolled back"}
    late = Registry(f"{bucket}/models")
    late.pointer = lambda: before
    with pytest.raises(MovedError):
        late.rollback()
    with pytest.raises(ServiceError, match="bucket does not exist"):
        load_model(f"{bucket}-mistyped/models")


def test_the_commands(cli, other):
    fast, env = shipped_model().version, {"REVIEWPULSE_MODEL": "new"}
    assert "is not a registry" in cli("models", "list", check=False).stderr
    assert "no registry at" in cli("models", "rollback", "--registry", "new", check=False).stderr
    promoted = cli("models", "promote", other.folder, "--registry", "new", "--note", "By hand.")
    assert promoted.stdout.split() == [other.version]
    listed = json.loads(cli("models", "list", "--json", env=env).stdout)
    assert (listed["current"], listed["earlier"], listed["note"]) == (other.version, [fast], "By hand.")
    assert read_bundle(pinned_bundle(str(cli.folder / "new")))[0] == other.version

    assert cli("models", "rollback", env=env).stdout.split() == [fast]
    assert f"{other.version}  rolled back" in cli("models", "list", env=env).stdout


def test_a_run_cannot_overwrite_a_rollback(registry, other):
    registry.promote(registry.add(other.folder))
    fast = registry.rollback().version
    with pytest.raises(MovedError):
        registry.promote(other.version, expected=other.version)
    with pytest.raises(UsageError, match="no model before"):
        registry.rollback()
    with pytest.raises(UsageError, match="holds no model"):
        registry.promote("../../other")
    assert registry.current() == fast


def test_writers_at_once_move_the_pointer_once(registry, other):
    together, fast = threading.Barrier(3), registry.current()

    def run(_):
        together.wait()
        return registry.promote(registry.add(other.folder), expected=fast)

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(run, range(3))) == {registry.pointer()}
    assert (registry.pointer().number, registry.pointer().earlier) == (1, (fast,))


def test_a_half_written_or_damaged_bundle_is_never_promoted_and_adding_it_again_mends_it(registry, other):
    folder = Path(registry.location, "bundles", registry.add(other.folder))
    manifest = (folder / "manifest.json").read_text()
    for name, damage, reason in [
        ("manifest.json", Path.unlink, "holds no model"),
        ("topic.safetensors", lambda path: path.write_bytes(b"half"), "checksum"),
        ("manifest.json", lambda path: path.write_text(manifest.replace("other ", "new ")), "changed"),
    ]:
        damage(folder / name)
        with pytest.raises(UsageError, match=reason):
            registry.promote(other.version)
        registry.add(other.folder)
    assert registry.promote(other.version).number == 1


def test_a_folder_with_other_files_is_no_registry(tmp_path, other):
    (tmp_path / "notes.txt").touch()
    for folder in (tmp_path, other.folder):
        with pytest.raises(UsageError, match="not a registry"):
            Registry(str(folder))
    for folder in (tmp_path, tmp_path / "mistyped"):
        with pytest.raises(UsageError):
            load_model(str(folder))


def test_a_registry_that_vanishes_leaves_its_model_serving(registry, other, tmp_path):
    registry.promote(registry.add(other.folder))
    with serving(registry.location) as served:
        Path(registry.location).rename(tmp_path / "away")
        eventually(lambda: "is gone" in (served.problem or ""))
        assert served.model.version == other.version
        (tmp_path / "away").rename(registry.location)
        eventually(lambda: not served.problem)
