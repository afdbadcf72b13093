"""The Dockerfile, Compose and the manifests are valid, safe, and use only what exists."""

import re
import subprocess
import tomllib

import kubernetes_validate
import pytest
import typer

from reviewpulse.cli import build_shell
from reviewpulse.settings import Settings

OLDEST_KUBERNETES = "1.31"


@pytest.fixture
def dockerfile(root):
    return (root / "deploy/Dockerfile").read_text()


def command_named(name):
    return typer.main.get_command(build_shell(name)).commands[name]


def assert_understood(arguments, variables=()):
    """The command line parses, and each REVIEWPULSE_ variable is a setting."""
    name, *flags = arguments
    command_named(name).make_context(name, flags)
    ours = {each.removeprefix("REVIEWPULSE_") for each in variables if each.startswith("REVIEWPULSE_")}
    assert {each.lower() for each in ours} <= set(Settings.model_fields)


def pods_in(manifests):
    for manifest in manifests:
        if manifest["kind"] in ("Deployment", "CronJob"):
            spec = manifest["spec"]
            yield spec.get("jobTemplate", manifest)["spec"]["template"]


def test_a_flag_or_variable_that_does_not_exist_is_noticed():
    with pytest.raises(Exception, match="No such option"):
        assert_understood(["serve", "--prot", "1"])
    with pytest.raises(AssertionError):
        assert_understood(["serve"], ["REVIEWPULSE_TOKN"])


def test_an_image_gets_the_packages_and_nothing_else(root, dockerfile):
    project = tomllib.loads((root / "pyproject.toml").read_text())
    rules = [line for line in (root / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == {
        *project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
        *(project["project"]["readme"], "pyproject.toml", "constraints.txt"),
    }
    extras = ",".join(re.findall(r'(?:EXTRAS=|"\.\[)([a-z][\w,]*)', dockerfile)).split(",")
    assert {"s3", "train", "spark"} <= set(extras) <= set(project["project"]["optional-dependencies"])
    # Parsing this flag would act on it.
    name, flag = re.search(r'bin/reviewpulse" (.*)', dockerfile)[1].split()
    assert any(flag in option.opts for option in command_named(name).params)


def test_compose(deploy, dockerfile):
    for services in deploy.services(), deploy.services("compose.gpu.yaml"):
        for service in services.values():
            assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
            for volume in service["volumes"]:
                assert volume["type"] == "volume" or (deploy.folder / volume["source"]).exists()
        for name in "consumer", "dashboard", "retrain":
            assert f"FROM runtime AS {services[name]['build']['target']}\n" in dockerfile
            assert_understood(services[name]["command"], services[name]["environment"])


def test_there_is_no_default_password(deploy):
    path = deploy.folder / ".env"
    secrets = path.read_text().splitlines()
    assert path.stat().st_mode & 0o077 == 0
    assert len({line.partition("=")[2] for line in secrets}) == len(secrets) == 4
    assert subprocess.run([deploy.folder / "make-secrets"], capture_output=True).returncode
    assert path.read_text().splitlines() == secrets
    for missing in secrets:
        path.write_text("\n".join(line for line in secrets if line != missing))
        with pytest.raises(AssertionError, match=f"{missing.partition('=')[0]} is missing"):
            deploy.services()

    (deploy.folder / "kubernetes/secrets.env").unlink()
    with pytest.raises(AssertionError, match=r"secrets\.env"):
        deploy.manifests()


@pytest.mark.parametrize("components", [(), ("autoscaling", "gpu")], ids=["plain", "with components"])
def test_manifests(deploy, components):
    manifests = deploy.manifests(*components)
    kinds = {manifest["kind"]: manifest for manifest in manifests}
    for manifest in manifests:
        if manifest["kind"] != "ScaledObject":
            kubernetes_validate.validate(manifest, OLDEST_KUBERNETES, strict=True)

    variables = kinds["ConfigMap"]["data"]
    pods = {pod["metadata"]["labels"]["app.kubernetes.io/name"]: pod["spec"] for pod in pods_in(manifests)}
    assert len(pods) == 3
    for pod in pods.values():
        [container] = pod["containers"]
        assert container["envFrom"] == [
            {"configMapRef": {"name": kinds["ConfigMap"]["metadata"]["name"]}},
            {"secretRef": {"name": kinds["Secret"]["metadata"]["name"]}},
        ]
        arguments = [re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], a) for a in container["args"]]
        assert_understood(arguments, variables)
        assert all(str(port["containerPort"]) in arguments for port in container.get("ports", []))
        assert container["image"].startswith("example.com/reviewpulse")
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
    assert kinds["Service"]["spec"]["selector"]["app.kubernetes.io/name"] in pods

    [training] = pods["reviewpulse-retrain"]["containers"]
    on_gpu = "gpu" in components
    assert ("-gpu:" in training["image"]) == ("nvidia.com/gpu" in training["resources"]["limits"]) == on_gpu
    unscaled = {m["metadata"]["name"] for m in manifests if "replicas" in m.get("spec", {})}
    scaled = {m["spec"]["scaleTargetRef"]["name"] for m in manifests if m["kind"] == "ScaledObject"}
    assert set(pods) - unscaled - {"reviewpulse-retrain"} == scaled
    assert bool(scaled) == ("autoscaling" in components)
