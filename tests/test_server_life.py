"""Starting, stopping, and the deaths of processes."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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
        for pid in (*server.workers(), server.process.pid):  # as a service manager does
            os.kill(pid, signal.SIGTERM)
        assert huge.result()[1]["answer"] == "Ada"
        assert server.process.stderr.read() == ""


def test_a_dead_worker_starts_again_or_says_why_it_cannot(small_model, tmp_path):
    folder = shutil.copytree(small_model, tmp_path / "model")
    with serving("--workers", "1", "--model", folder) as server:
        folder.rename(tmp_path / "away")
        for pid in server.workers():
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: server.call("/health")[0] == 503)
        assert server.call("/", {"inputs": PAIR})[0] == 500
        (tmp_path / "away").rename(folder)
        wait_until(lambda: server.call("/health")[0] == 200)
        assert server.call("/", {"inputs": PAIR})[0] == 200
        server.process.terminate()
        log = server.process.stderr.read()
    assert "status -9" in log and "no such model folder" in log and "Ada" not in log


def test_a_model_that_does_not_load_is_named(run):
    assert "no such model folder" in run("serve", "--port", 0, "--model", "./absent", status=1).err


def test_a_second_ctrl_c_stops_the_server_and_its_workers_at_once():
    with serving("--workers", "1") as server, ThreadPoolExecutor(1) as pool:
        workers = server.workers()
        huge = pool.submit(server.call, "/", {"inputs": long_pair(400_000)})
        server.wait_for_a_long_batch()
        for _ in range(2):
            server.process.send_signal(signal.SIGINT)
            time.sleep(0.2)  # Signals that come together are one.
        assert server.process.wait(60) == 130
        assert huge.result() == (503, {"error": "the server was stopped"})
        assert server.process.stderr.read() == "interrupted\n"
        assert workers and not any(Path(f"/proc/{pid}").exists() for pid in workers)


def test_workers_do_not_outlive_a_killed_server():
    with serving("--workers", "1") as server:
        server.process.kill()
        assert server.process.communicate(timeout=60)[1] == ""  # Each of them holds the pipe open.
