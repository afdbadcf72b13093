"""Scoring, submitting, and who may ask."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

TOKEN = "a-token-of-some-length"


def test_score_gives_the_rate_the_counts_and_what_the_command_gives(api, cli):
    texts = ["I love it. Works perfectly!", "Terrible. It broke in a day.", "", "Excellent quality. " * 2000]
    answer = api.post("/v1/score", json={"texts": texts}).json()
    assert (answer["positive"], answer["negative"], answer["unscored"]) == (2, 1, 1)
    assert answer["interval"][0] < answer["positive_rate"] == pytest.approx(2 / 3)

    (cli.folder / "texts.json").write_text(json.dumps([{"title": "", "text": own} for own in texts if own]))
    printed = [json.loads(line)["sentences"] for line in cli("score", "texts.json").stdout.splitlines()]
    assert [own["sentences"] for own in answer["results"] if own["sentences"]][:2] == printed[:2]
    assert api.post("/v1/score", json={"texts": []}).json()["positive_rate"] is None


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b'{"texts": ["\xff"]}', 400),
        (b'{"other": ' + b"[" * 100_000, 400),
        (b'{"text": "one"}', 422),
        (b'{"texts": [1]}', 422),
        (json.dumps({"texts": ["a" * 200_001]}), 422),
        (json.dumps({"texts": [""] * 10_001}), 422),
        (b" " * (3 << 20), 413),
        ([b" " * (1 << 20)] * 3, 413),
    ],
    ids=range(9),
)
def test_a_wrong_body_is_refused(api, body, status):
    response = api.post("/v1/score", content=iter(body) if isinstance(body, list) else body)
    assert response.status_code == status and response.json()["detail"]


def test_other_requests_are_answered_during_a_large_score(api, shop):
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(api.post, "/v1/score", json={"texts": ["Nice. " * 33_000] * 10})
        answered = 0
        while not large.done():
            api.get("/v1/rates").raise_for_status()
            api.post("/v1/score", json={"texts": ["Nice."]}).raise_for_status()
            answered += 1
    assert large.result().status_code == 200 and answered >= 3


def test_submitting_checks_every_review_first_and_says_when_kafka_is_down(api):
    good = {"product_id": "lamp", "review_id": 1, "text": "Fine."}
    refused = api.post("/v1/reviews", json={"reviews": [good, good | {"timestamp": "soon"}]})
    assert refused.status_code == 422 and "reviews[1], timestamp" in refused.json()["detail"]
    down = api.post("/v1/reviews", json={"reviews": [good]})
    assert down.status_code == 503 and "Kafka" in down.json()["detail"]


def test_submitted_reviews_are_counted_and_a_token_guards_the_api(stack, client_of):
    reviews = [{"product_id": 42, "review_id": n, "text": "I love it. Works perfectly!"} for n in range(3)]
    reviews.append({"product_id": "42", "review_id": "0", "deleted": True})
    with client_of(stack.start("serve", "--port=0", env={"REVIEWPULSE_TOKEN": TOKEN})) as api:
        assert [api.get(path).status_code for path in ("/", "/healthz", "/v1/status")] == [200, 200, 401]
        for wrong in (f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer é".encode()):
            assert api.post("/v1/reviews", json={}, headers={"Authorization": wrong}).status_code == 401

        api.headers.update({"Authorization": f"Bearer {TOKEN}", "Host": "reviews.example"})
        accepted = api.post("/v1/reviews", json={"reviews": reviews})
        assert (accepted.status_code, accepted.json()) == (202, {"accepted": 4})
        stack.run("consume", "--until-idle")
        assert api.get("/v1/products/42?window=7d").json()["positive"] == 2


def test_without_redis_it_scores_and_keeps_the_password_to_itself(cli, client_of):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        url = f"redis://:hunter2@127.0.0.1:{mute.getsockname()[1]}"
        with client_of(cli.start("serve", "--port=0", "--redis", url)) as api:
            assert api.post("/v1/score", json={"texts": ["Great!"]}).status_code == 200
            for path in ("status", "rankings/falling", "export.csv"):
                response = api.get(f"/v1/{path}")
                assert response.status_code == 503
                assert "Can't reach Redis" in response.text and "hunter2" not in response.text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_can_neither_read_nor_post(api, headers):
    assert api.get("/v1/status", headers=headers).status_code == 403
    assert api.post("/v1/reviews", content='{"reviews": []}', headers=headers).status_code == 403


def test_its_own_page_may_ask_and_a_link_may_open_it(api):
    for host in ("localhost:8765", "[::1]:8765", "127.0.0.1"):
        headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert api.get("/v1/status", headers=headers).status_code == 200
    page = api.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200 and "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_it_refuses_to_start_unguarded_or_on_a_taken_port(cli, api):
    taken = f"--port={api.base_url.port}"
    for arguments, env, words in (
        (["--host=0.0.0.0"], {}, "needs a token"),
        ([], {"REVIEWPULSE_TOKEN": "short"}, "at least 16"),
        ([], {}, "already in use"),
    ):
        result = cli("serve", taken, *arguments, env=env, check=False)
        assert result.returncode == 1 and words in result.stderr and "Traceback" not in result.stderr


def test_the_openapi_document_is_whole(api):
    response = api.get("/openapi.json")
    schemas = response.json()["components"]["schemas"]
    assert set(re.findall(r'#/components/schemas/([^"]+)', response.text)) <= set(schemas)
    assert all(re.fullmatch(r"[\w.-]+", name) for name in schemas)
    assert schemas["Texts"]["required"] == ["texts"]
    assert "requestBody" in response.json()["paths"]["/v1/reviews"]["post"]
