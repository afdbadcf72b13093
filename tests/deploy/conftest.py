"""The deployment files as Compose and kustomize read them. Nothing here needs a container engine."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from reviewpulse.local.cache import _fetched

VERSIONS = {"docker-compose": "5.5.1", "kustomize": "5.8.1", "prometheus": "2.34.0"}


class Deploy:
    """A copy of deploy/, with secrets of its own."""

    def __init__(self, source, folder):
        self.folder = folder / "deploy"
        shutil.copytree(source, self.folder, ignore=shutil.ignore_patterns(".env", "secrets.env"))
        subprocess.run([self.folder / "make-secrets"], check=True)
        (self.folder / "kubernetes/secrets.env").write_text("REVIEWPULSE_TOKEN=made-up\n")

    def program(self, name):
        return _fetched(name, VERSIONS[name], "conda", f"{name}=={VERSIONS[name]}") / "bin" / name

    def run(self, name, *arguments, inside="."):
        command, folder = [self.program(name), *arguments], self.folder / inside
        result = subprocess.run(command, cwd=folder, env={"HOME": folder}, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def services(self, *overrides):
        files = [f"--file={name}" for name in ("compose.yaml", *overrides)]
        config = self.run("docker-compose", *files, "--profile=retrain", "config", "--format=json")
        return json.loads(config)["services"]

    def manifests(self, *components):
        for component in components:
            self.run("kustomize", "edit", "add", "component", component, inside="kubernetes")
        return list(yaml.safe_load_all(self.run("kustomize", "build", inside="kubernetes")))

    def read(self, name):
        return yaml.safe_load((self.folder / name).read_text())


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture
def deploy(root, tmp_path):
    return Deploy(root / "deploy", tmp_path)


@pytest.fixture(scope="module")
def shared_deploy(root, tmp_path_factory):
    return Deploy(root / "deploy", tmp_path_factory.mktemp("deploy"))
