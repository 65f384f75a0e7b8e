"""A real `pyqa serve` on a free loopback port."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

PAIR = {"question": "Who won the race?", "context": "🎉 Bo lost, and Ada won the race."}


def long_pair(sentences):
    return PAIR | {"context": "It rained all day. " * sentences + PAIR["context"]}


class Server(NamedTuple):
    process: subprocess.Popen
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def call(self, path, body=None, **headers):
        connection = self.connect()
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        connection.request("GET" if body is None else "POST", path, data, headers)
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()
        is_json = "json" in response.headers["content-type"]
        return response.status, json.loads(text) if is_json else text

    def wait_for_a_long_batch(self, **headers):
        wait_until(lambda: 'count{lane="long"} 0' not in self.call("/metrics", **headers)[1])


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def serving(*arguments, token="", setup="pass"):
    program = f"{setup}; from pyqa.cli import main; main()"
    command = [sys.executable, "-c", program, "serve", "--port", "0", *arguments]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYQA_TOKEN": token},
    ) as process:
        try:
            line = process.stderr.readline()
            port = re.search(r":(\d+)$", line)
            assert port, line + process.stderr.read()
            yield Server(process, int(port[1]))
        finally:
            process.terminate()
