import asyncio
import dataclasses
import json
import re
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from huggingface_hub import InferenceClient, constants
from serving import PAIR, long_pair, wait_until

import pyqa
from pyqa.errors import PyqaError
from pyqa.server import guard, lanes, running
from pyqa.server.metrics import Metrics
from pyqa.server.schemas import ExplainRequest, Pair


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


@pytest.mark.parametrize("threshold", [0, 1])
def test_a_request_may_give_its_own_threshold(server, threshold):
    for pair in (PAIR, PAIR | {"question": "What is the capital of Peru?"}):
        given, is_answered = {"threshold": threshold}, threshold == 0
        _, body = server.call("/", {"inputs": pair, "parameters": given})
        assert bool(body["answer"]) == is_answered
        _, body = server.call("/answers", {"questions": [pair]} | given)
        assert bool(body["answers"][0]) == is_answered
        assert server.call("/explain", pair | given)[1]["has_answer"] == is_answered
    assert server.call("/explain", PAIR | {"threshold": 2})[0] == 422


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
        running.listen("0.0.0.0", 0, None)
    with pytest.raises(PyqaError, match=r"cannot listen.*in use"):
        running.listen("127.0.0.1", server.port, None)


@pytest.mark.parametrize(("model", "lane"), [("fast", "short"), ("accurate", "long")])
def test_a_request_goes_to_the_lane_for_its_model(model, lane):
    both = lanes.Lanes(pyqa.load(model), 1, 1 << 20, metrics := Metrics())
    asyncio.run(both.answer(ExplainRequest(**long_pair(1000)), asyncio.Event().wait))
    assert both.stop(60)
    assert metrics.registry.get_sample_value("pyqa_batch_requests_count", {"lane": lane}) == 1


def test_ignored_fields_may_hold_anything(server):
    body = {"inputs": PAIR, "options": json.loads("[" * 500 + "]" * 500)}
    assert server.call("/", body)[1]["answer"] == "Ada"


def test_a_full_lane_refuses_and_drops_what_no_one_waits_for(monkeypatch):
    monkeypatch.setattr(lanes, "_MOST_REQUESTS", 2)
    monkeypatch.setattr(lanes, "_SECONDS_OF_PATIENCE", 0)

    is_free = threading.Event()
    monkeypatch.setattr(
        lanes.work, "answer", lambda _, requests: is_free.wait() and [b""] * len(requests)
    )
    both = lanes.Lanes(pyqa.load("fast"), 1, 1 << 20, Metrics())

    async def ask(leaving=None):
        task = asyncio.create_task(both.answer(Pair(**PAIR), leaving or asyncio.Event().wait))
        await asyncio.sleep(0.1)
        return task

    async def crowd():
        tasks = [await ask(), await ask(lambda: asyncio.sleep(0)), *[await ask() for _ in range(3)]]
        is_free.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    left, refused = lanes.ClientLeftError, lanes.OverloadError
    assert list(map(type, asyncio.run(crowd()))) == [bytes, left, bytes, bytes, refused]
    assert both.stop(60)


def test_an_endless_header_is_refused(server):
    with (
        socket.create_connection(("127.0.0.1", server.port), 30) as client,
        pytest.raises(ConnectionError),
    ):
        client.sendall(b"GET / HTTP/1.1\r\nLong: " + b"a" * (50 << 20))


def test_too_many_large_bodies_get_a_503_while_small_requests_go_on(server):
    connections = [server.connect() for _ in range(9)]
    for connection in connections:
        connection.putrequest("POST", "/")
        connection.putheader("Content-Length", 8 << 20)
        connection.endheaders(b" " * ((8 << 20) - 1))
    (ready, *_), _, _ = select.select([x.sock for x in connections], [], [], 60)
    response = next(x for x in connections if x.sock is ready).getresponse()
    assert (response.status, response.headers["Retry-After"]) == (503, "1")
    assert server.call("/", {"inputs": PAIR})[0] == 200
    for connection in connections:
        connection.close()
    wait_until(lambda: server.call("/", b" " * (8 << 20))[0] == 400)


def test_a_body_that_never_ends_gets_a_408(monkeypatch):
    monkeypatch.setattr(guard, "_SECONDS_FOR_A_BODY", 0.01)
    sent = asyncio.Queue()
    guarded = guard.Guard(None, None, 1 << 20, ["/"], Metrics())
    scope = {"type": "http", "method": "POST", "path": "/", "headers": []}
    asyncio.run(guarded(scope, asyncio.Event().wait, sent.put))
    assert sent.get_nowait()["status"] == 408


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="needs Linux")
def test_a_client_that_never_reads_is_cut_off(monkeypatch):
    monkeypatch.setattr(running, "_SECONDS_UNREAD", 1)
    with (
        running.listen("127.0.0.1", 0, None) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
        pytest.raises(TimeoutError, match="Connection timed out"),
    ):
        accepted.settimeout(30)
        accepted.sendall(bytes(64 << 20))
