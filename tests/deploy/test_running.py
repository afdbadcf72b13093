"""Compose's Redis, consumer, dashboard and Prometheus as processes on loopback, asked what Grafana asks."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from functools import partial, reduce
from types import SimpleNamespace

import httpx
import pytest
import redis
import yaml

from reviewpulse.local import RedisServer, free_port, redis_executable
from reviewpulse.local.child import Child
from reviewpulse.settings import Settings
from tests.live import eventually, send, wait_until_counted
from tests.stack import Stack

ODD_ID = "desk lamp/{2}"


def reviews(product, text, stars, days_ago):
    fields = {"product_id": product, "product_name": product.title(), "text": text, "rating": stars}
    return [
        fields | {"review_id": f"{stars}-{n}", "timestamp": int(time.time()) - days * 86_400}
        for n, days in enumerate(days_ago)
    ]


def get(port, path, **parameters):
    try:
        reply = httpx.get(f"http://127.0.0.1:{port}{path}", params=parameters, timeout=60, trust_env=False)
    except httpx.TransportError as error:
        raise AssertionError(error) from None
    assert reply.status_code == 200, reply.text
    return reply


def start_prometheus(deploy, consumer_port, port):
    config = deploy.read("prometheus/prometheus.yml")
    [job] = config["scrape_configs"]
    assert job.pop("dns_sd_configs") == [{"names": ["consumer"], "type": "A", "port": 9464}]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{consumer_port}"]}]
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (deploy.folder / "prometheus/prometheus.yml").write_text(yaml.safe_dump(config))
    command = [deploy.program("prometheus"), f"--web.listen-address=127.0.0.1:{port}", "--log.level=warn"]
    return Child(command, cwd=deploy.folder / "prometheus")


@pytest.fixture(scope="module")
def running(shared_deploy, kafka_address):
    services, folder = shared_deploy.services(), shared_deploy.folder
    with ExitStack() as ending:
        server = RedisServer(folder / "redis", free_port(), services["redis"]["command"][1:])
        ending.enter_context(server)
        given = services["dashboard"]["environment"]
        url = given["REVIEWPULSE_REDIS"].replace("redis:6379", f"127.0.0.1:{server.port}")
        stack = ending.enter_context(closing(Stack(folder, kafka_address, url)))
        settings = Settings(kafka=kafka_address, redis=url, topic=stack.settings.topic)
        send(
            settings,
            reviews(ODD_ID, "I love it. Works perfectly!", 5, range(1, 60))
            + reviews(ODD_ID, "Terrible. The battery died in a day.", 1, [0] * 15)
            + reviews("mug", "I love it. Works perfectly!", 5, [0] * 30),
        )

        (folder / "registry").mkdir()
        stack.env |= {"REVIEWPULSE_MODEL": str(folder / "registry"), "REVIEWPULSE_PREFIX": settings.prefix}
        stack.env |= {"REVIEWPULSE_TOKEN": given["REVIEWPULSE_TOKEN"], "REVIEWPULSE_GROUP": settings.topic}
        ports = {}
        for name in "consumer", "dashboard":
            *command, _ = services[name]["command"]
            ports[name] = free_port()
            stack.start(*(word.replace("0.0.0.0", "127.0.0.1") for word in command), ports[name])
            eventually(partial(get, ports[name], "/healthz"))
        wait_until_counted(settings)

        ports["prometheus"] = free_port()
        ending.enter_context(start_prometheus(shared_deploy, ports["consumer"], ports["prometheus"]))
        yield SimpleNamespace(services=services, ports=ports, redis=server, settings=settings)


@pytest.fixture
def panels(shared_deploy):
    return shared_deploy.read("grafana/reviewpulse.json")["panels"]


@pytest.fixture
def reader(shared_deploy, running):
    """Logged in as Grafana's data source is."""
    source = shared_deploy.read("grafana/datasources.yaml")["datasources"][0]
    password = running.services["grafana"]["environment"][source["secureJsonData"]["password"][1:]]
    login = {"username": source["jsonData"]["user"], "password": password}
    with redis.Redis("127.0.0.1", running.redis.port, **login, protocol=2, decode_responses=True) as client:
        yield client


def shown(panel, reader, window):
    """A panel's rows: its query's answer, through its extractFields transformation if it has one."""

    def filled(text):
        values = {"prefix": "reviewpulse", "window": window, "product:doublequote": f'"{ODD_ID}"'}
        return re.sub(r"\$\{(.+?)\}", lambda name: values[name[1]], text)

    def pick(document, path):
        steps = [int(step) if step.isdigit() else step for step in re.findall(r"\w+", filled(path))]
        return reduce(lambda node, step: node[step], steps, json.loads(document))

    answer = reader.execute_command(*shlex.split(filled(panel["targets"][0]["query"])))
    paths = panel.get("transformations", [{"options": {}}])[0]["options"].get("jsonPaths")
    if not paths:
        return answer
    documents = answer if isinstance(answer, list) else [answer]
    return [{field["alias"]: pick(document, field["path"]) for field in paths} for document in documents]


def assert_answers(running, expression):
    series = get(running.ports["prometheus"], "/api/v1/query", query=expression).json()["data"]["result"]
    assert series, expression
    return series


def test_grafanas_redis_queries(shared_deploy, panels, reader):
    eventually(lambda: reader.hget("reviewpulse:alerts", ODD_ID))
    from_redis = [panel for panel in panels if panel["datasource"]["type"] == "redis-datasource"]
    windows = shared_deploy.read("grafana/reviewpulse.json")["templating"]["list"][0]["query"].split(",")
    assert tuple(windows) == Settings().windows
    for window in windows:
        rows = {
            panel["title"].removesuffix(", $window"): shown(panel, reader, window) for panel in from_redis
        }
        assert all(rows.values())

    assert [(row["Positive"], row["Negative"]) for row in rows["The shop"]] == [(89, 15)]
    assert [(row["Positive"], row["Negative"]) for row in rows["Product $product"]] == [(59, 15)]
    assert [row["Name"] for row in rows["Best"]] == ["Mug", ODD_ID.title()]
    assert [row["Product"] for row in rows["Worst"]] == [ODD_ID, "mug"]
    assert {row["Product"]: row["Aspect"] for row in rows["Open alerts"]}[ODD_ID] == "battery"
    assert rows["Products"] == 2
    assert float(rows["Last written"]) == pytest.approx(time.time(), rel=0.001)


def test_redis_needs_a_password_and_grafana_can_only_read(running, reader):
    with pytest.raises(redis.AuthenticationError), redis.Redis("127.0.0.1", running.redis.port) as stranger:
        stranger.ping()
    with pytest.raises(redis.exceptions.NoPermissionError):
        reader.delete("reviewpulse:meta")


def test_health_checks_and_probes(shared_deploy, running):
    check = running.services["redis"]
    _, program, *arguments = check["healthcheck"]["test"]
    command = [redis_executable().with_name(program), "-p", str(running.redis.port), *arguments]
    assert subprocess.check_output(command, env=check["environment"]) == b"PONG\n"

    for name in "consumer", "dashboard":
        service, port = running.services[name], running.ports[name]
        program = service["healthcheck"]["test"][-1].replace(f":{service['command'][-1]}/", f":{port}/")
        assert f"127.0.0.1:{port}/" in program
        command = [sys.executable, "-c", program]
        eventually(lambda: not subprocess.run(command, env=os.environ | {"no_proxy": "*"}).returncode)  # noqa: B023

        manifests = yaml.safe_load_all((shared_deploy.folder / f"kubernetes/{name}.yaml").read_text())
        [container] = next(manifests)["spec"]["template"]["spec"]["containers"]
        assert container["args"] == service["command"]
        for probe in "startupProbe", "livenessProbe", "readinessProbe":
            assert container[probe]["httpGet"]["port"] == container["ports"][0]["name"]
            eventually(partial(get, port, container[probe]["httpGet"]["path"]))


def test_prometheus_queries_and_alert_rules(shared_deploy, running, panels):
    charts = [target["expr"] for panel in panels for target in panel["targets"] if "expr" in target]
    scaler = shared_deploy.read("kubernetes/autoscaling/scaled-object.yaml")["spec"]["triggers"][0]
    rules = (shared_deploy.folder / "prometheus/rules.yml").read_text()
    for expression in {*charts, scaler["metadata"]["query"], *re.findall(r"reviewpulse_\w+", rules)}:
        eventually(partial(assert_answers, running, expression.replace("$__rate_interval", "5m")))

    def states():
        groups = get(running.ports["prometheus"], "/api/v1/rules").json()["data"]["groups"]
        loaded = [rule for group in groups for rule in group["rules"]]
        assert [rule["health"] for rule in loaded] == ["ok"] * rules.count("- alert:")
        return {rule["name"]: rule["state"] for rule in loaded if rule["state"] != "inactive"}

    eventually(lambda: not states())
    # Too few to make the consumer unhealthy, which the other tests would notice.
    send(running.settings, [b"not a review"] * 40)
    eventually(lambda: states() == {"ReviewpulseDeadLetters": "firing"})
