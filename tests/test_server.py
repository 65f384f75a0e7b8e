import asyncio
import dataclasses
import os
import re
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from huggingface_hub import InferenceClient, constants
from serving import serving

import pyqa
from pyqa.errors import PyqaError
from pyqa.server import lanes, listening
from pyqa.server.metrics import Metrics
from pyqa.server.schemas import Pair

PAIR = {"question": "Who won the race?", "context": "🎉 Bo lost, and Ada won the race."}
LONG = PAIR | {"context": "It rained all day. " * 60_000 + PAIR["context"]}


def wait_for_a_long_batch(server, **headers):
    deadline = time.monotonic() + 60
    while 'batch_requests_count{lane="long"} 0' in server.call("/metrics", **headers)[1]:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_hugging_faces_client_works_unchanged(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    client = InferenceClient(server.url, token="unused")
    answer = client.question_answering(**PAIR)
    assert (answer.answer, answer.start, answer.end) == ("Ada", 15, 18)
    several = client.question_answering(
        **PAIR, top_k=3, max_answer_len=5, doc_stride=20, max_seq_len=64, align_to_words=True
    )
    assert len(several) == 3 and several[0].answer == "Ada"
    assert (
        client.question_answering(
            "What is the capital of Peru?", PAIR["context"], handle_impossible_answer=True
        ).answer
        == ""
    )


def test_concurrent_requests_get_their_own_answers_in_shared_batches(server, sample):
    bodies = [{"inputs": {"question": e.question, "context": e.context}} for e in sample]
    bodies[50]["inputs"]["question"] = " "
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda body: server.call("/", body), bodies))
    assert results.pop(50) == (422, {"error": "the question is empty"})
    expected = pyqa.pipeline()([body["inputs"] for body in bodies[:50] + bodies[51:]])
    assert [body for _, body in results] == [
        x | {"score": pytest.approx(x["score"], rel=1e-3)} for x in expected
    ]
    text = server.call("/metrics")[1]
    batches, requests = (
        float(re.search(rf'batch_requests_{name}{{lane="short"}} (\S+)', text)[1])
        for name in ("count", "sum")
    )
    assert batches < requests


def test_the_batch_route_answers_as_a_reader_does(server):
    pairs = [
        (PAIR["question"], ["It rained.", PAIR["context"]]),
        ("Who?", ""),
        tuple(PAIR.values()),
    ]
    questions = [{"question": question, "context": context} for question, context in pairs]
    status, body = server.call("/answers", {"questions": questions, "top_k": 2})
    expected = [
        [dataclasses.asdict(a) | {"score": pytest.approx(a.score, rel=1e-3)} for a in x]
        for x in pyqa.load().answer_many(pairs, 2)
    ]
    assert (status, body) == (200, {"answers": expected})
    assert {"/", "/answers", "/explain", "/health"} < server.call("/openapi.json")[1][
        "paths"
    ].keys()


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/", b"{", 400, "not valid JSON"),
        ("/", b"[" * 100_000, 400, "nested too deeply"),
        ("/", b"\xff", 400, "not UTF-8"),
        ("/", {"inputs": {"question": "Who?"}}, 422, "inputs.context: Field required"),
        ("/", {"inputs": PAIR, "parameters": {"top_k": 0}}, 422, "parameters.top_k"),
        ("/", {"inputs": PAIR, "parameters": {"doc_stride": 399}}, 422, "doc_stride"),
        ("/", {"inputs": PAIR | {"question": "why " * 1001}}, 422, "the limit is 1,000"),
        ("/answers", {"questions": [PAIR, PAIR | {"question": ""}]}, 422, "questions.1: .*empty"),
        ("/explain", PAIR | {"context": "Ada \ud800"}, 422, "context"),
        ("/", {"inputs": [PAIR]}, 422, "to /answers"),
        ("/", {"inputs": PAIR, "paramters": {}}, 422, "paramters"),
        ("/answers", {"questions": [PAIR | {"context": ["a", 1]}]}, 422, "questions.0.context.1: "),
        (
            "/answers",
            {"questions": [{"question": "?" * 999, "context": ["a"] * 9999}] * 3},
            422,
            "too much",
        ),
        ("/absent", None, 404, "Not Found"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_are_told_the_cause(server, path, body, status, cause):
    found, error = server.call(path, body)
    assert found == status and re.search(cause, error["error"])


@pytest.mark.parametrize("header", [("Content-Length", 1 << 30), ("Transfer-Encoding", "chunked")])
def test_an_oversized_body_is_refused_before_it_ends(server, header):
    connection = server.connect()
    connection.putrequest("POST", "/")
    connection.putheader(*header)
    connection.endheaders(b"900000\r\n" + b" " * ((8 << 20) + 1) if "chunked" in header else None)
    assert connection.getresponse().status == 413


def test_without_a_token_it_is_for_this_machine_alone(server):
    assert server.call("/health", Host="other.example")[0] == 403
    assert server.call("/", {"inputs": PAIR}, Origin="https://other.example")[0] == 403
    with pytest.raises(PyqaError, match="needs a bearer token"):
        listening.listen("0.0.0.0", 0, None)
    with pytest.raises(PyqaError, match=r"cannot listen.*in use"):
        listening.listen("127.0.0.1", server.port, None)


def test_a_token_a_huge_document_and_a_shutdown():
    key = {"Authorization": "Bearer secret"}
    with serving("--workers", "1", token="secret") as server, ThreadPoolExecutor(1) as pool:
        assert server.call("/health?text=Ada")[0] == server.call("/")[0] == 200
        assert (
            server.call("/metrics")[0]
            == server.call("/", {"inputs": PAIR}, Authorization="Bearer s")[0]
            == 401
        )
        huge = pool.submit(server.call, "/", {"inputs": LONG}, **key)
        wait_for_a_long_batch(server, **key)
        assert server.call("/", {"inputs": PAIR}, **key)[1]["answer"] == "Ada"
        assert not huge.done()
        server.process.terminate()
        assert huge.result()[1]["answer"] == "Ada"
        assert server.process.stderr.read() == ""


def test_a_full_lane_refuses_and_drops_what_no_one_waits_for(monkeypatch):
    monkeypatch.setattr(lanes, "_MOST_REQUESTS", 2)
    monkeypatch.setattr(lanes, "_SECONDS_OF_PATIENCE", -1)

    class Worker:
        async def answer(self, requests):
            return [b"done"] * len(requests)

    async def crowd():
        both = lanes.Lanes([Worker(), Worker()], 1 << 20, Metrics([]))

        def ask(has_left=False):
            return both.answer(Pair(**PAIR), lambda: asyncio.sleep(0, has_left))

        found = await asyncio.gather(ask(), ask(has_left=True), ask(), return_exceptions=True)
        return [*found, await ask()]

    assert list(map(type, asyncio.run(crowd()))) == [bytes, *[lanes.OverloadError] * 2, bytes]


def test_a_dead_worker_starts_again_or_says_why_it_cannot(small_model, tmp_path):
    folder = shutil.copytree(small_model, tmp_path / "model")
    with serving("--workers", "1", "--model", folder) as server:
        pid = server.process.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            if "spawn_main" in Path(f"/proc/{child}/cmdline").read_text():
                os.kill(int(child), signal.SIGKILL)
        folder.rename(tmp_path / "away")
        for _ in range(2):  # The first may come before the death is noticed.
            status, body = server.call("/", {"inputs": PAIR})
        assert (status, list(body), server.call("/health")[0]) == (500, ["error"], 503)
        (tmp_path / "away").rename(folder)
        assert server.call("/", {"inputs": PAIR})[0] == server.call("/health")[0] == 200
        server.process.terminate()
        log = server.process.stderr.read()
    assert "no such model folder" in log and "Ada" not in log


def test_an_endless_header_is_refused(server):
    with (
        socket.create_connection(("127.0.0.1", server.port), 30) as client,
        pytest.raises(ConnectionError),
    ):
        client.sendall(b"GET / HTTP/1.1\r\nLong: " + b"a" * (50 << 20))


def test_a_model_that_does_not_load_is_named(run):
    assert "no such model folder" in run("serve", "--port", 0, "--model", "./absent", status=1).err
