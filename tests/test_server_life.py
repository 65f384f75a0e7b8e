"""Starting and stopping, and clients that leave or say nothing."""

import json
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from serving import PAIR, long_pair, serving, wait_until


def test_a_token_a_huge_document_and_a_shutdown():
    key = {"Authorization": "Bearer secret"}
    with serving("--workers", "1", token="secret") as server, ThreadPoolExecutor(1) as pool:
        assert server.call("/health?text=Ada")[0] == server.call("/")[0] == 200
        assert (
            server.call("/metrics")[0]
            == server.call("/", {"inputs": PAIR}, Authorization="Bearer s")[0]
            == 401
        )
        huge = pool.submit(server.call, "/", {"inputs": long_pair(60_000)}, **key)
        server.wait_for_a_long_batch(**key)
        assert server.call("/", {"inputs": PAIR}, **key)[1]["answer"] == "Ada"
        assert not huge.done()
        server.process.terminate()
        assert huge.result()[1]["answer"] == "Ada"
        assert server.process.stderr.read() == ""


def test_work_stops_when_its_client_leaves():
    questions = [
        {"question": f"Who won race {n}?", "context": "Bo lost. " * 2000} for n in range(400)
    ]
    with serving("--threads", "1") as server:

        def seconds_used():
            metrics = server.call("/metrics")[1]
            return float(re.search(r"^process_cpu_seconds_total (.*)", metrics, re.MULTILINE)[1])

        start = seconds_used()
        assert server.call("/answers", {"questions": questions})[0] == 200
        whole, start = seconds_used() - start, seconds_used()
        client = server.connect()
        client.request("POST", "/answers", json.dumps({"questions": questions}))
        wait_until(lambda: 'count{lane="long"} 2' in server.call("/metrics")[1])
        client.close()
        assert (
            server.call("/", {"inputs": long_pair(400)})[1]["answer"] == "Ada"
        )  # the next in line
        assert seconds_used() - start < whole / 2


def test_silent_connections_make_room_and_then_time_out():
    limits = "running._MOST_CONNECTIONS = 20; protocol._SECONDS_FOR_A_HEAD = 2"
    with (
        serving(setup=f"from pyqa.server import protocol, running; {limits}") as server,
        ExitStack() as stack,
    ):
        address = "127.0.0.1", server.port
        crowd = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(60)]
        for client in crowd[-10:-5]:
            client.sendall(b"POST / HTTP/1.1\r\nHost: loc")
        assert server.call("/", {"inputs": PAIR})[1]["answer"] == "Ada"
        assert all(client.recv(1) == b"" for client in crowd)


def test_a_model_that_does_not_load_is_named(run):
    assert "no such model folder" in run("serve", "--port", 0, "--model", "./absent", status=1).err


def test_a_second_ctrl_c_stops_the_server_at_once():
    with serving("--workers", "1") as server, ThreadPoolExecutor(1) as pool:
        huge = pool.submit(server.call, "/", {"inputs": long_pair(400_000)})
        server.wait_for_a_long_batch()
        for _ in range(2):
            server.process.send_signal(signal.SIGINT)
            time.sleep(0.2)  # Signals that come together are one.
        assert server.process.wait(60) == 130
        assert huge.result() == (503, {"error": "the server was stopped"})
        assert server.process.stderr.read() == "interrupted\n"
