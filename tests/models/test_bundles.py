import json
import shutil
from dataclasses import replace

import pytest

from models.bundle import find_bundle, read_bundle, write_bundle
from models.loading import load_model
from reviewpulse.errors import UsageError


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(find_bundle("fast"), tmp_path / "copy")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_the_version_follows_the_content_alone(model, copy):
    assert write_bundle(copy, {}) == load_model(str(copy)).version == model.version
    edit_manifest(copy, lambda manifest: manifest["parts"]["topic"]["training"].update(method="Reworded."))
    assert load_model(str(copy)).version == model.version
    edit_manifest(copy, lambda manifest: manifest["parts"]["boundaries"]["options"].update(threshold=1))
    assert load_model(str(copy)).version != model.version


def test_the_shipped_model_has_a_current_card_and_fits_the_wheel(model, copy):
    write_bundle(copy, {})
    assert (copy / "README.md").read_bytes() == (find_bundle("fast") / "README.md").read_bytes()
    assert sum(path.stat().st_size for path in copy.iterdir()) < 20_000_000


def test_a_changed_file_is_refused(copy):
    path = copy / "topic.safetensors"
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(UsageError, match=r"topic\.safetensors doesn't match its checksum"):
        load_model(str(copy))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format=99), "its format is 99"),
        (lambda manifest: manifest["parts"].pop("topic"), "its parts must be"),
        (lambda manifest: manifest["parts"]["topic"].update(kind="os:system"), "no topic part of the kind"),
        (lambda manifest: manifest["parts"]["topic"]["labels"].pop(), "wrong type or shape"),
        (lambda manifest: manifest["parts"]["topic"]["options"].clear(), "options of its topic part"),
        (lambda manifest: manifest["parts"]["topic"]["options"].update(orders=9), "malformed"),
    ],
)
def test_a_wrong_manifest_is_refused(copy, change, message):
    edit_manifest(copy, change)
    with pytest.raises(UsageError, match=message):
        load_model(str(copy))


def test_a_tensor_too_short_for_its_kernel_is_refused(tmp_path):
    part = read_bundle("fast")[1]["boundaries"]
    write_bundle(tmp_path, {"boundaries": replace(part, tensors={"weights": part.tensors["weights"][:9]})})
    with pytest.raises(UsageError, match="wrong type or shape"):
        load_model(str(tmp_path))


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "README.md").write_text("Mine.")
    with pytest.raises(UsageError, match="no part of a bundle"):
        write_bundle(tmp_path, {})
    assert (tmp_path / "README.md").read_text() == "Mine."
