"""A real `pyqa serve` on a free loopback port."""

import http.client
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple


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
        return response.status, json.loads(text) if "json" in response.headers[
            "content-type"
        ] else text


@contextmanager
def serving(*arguments, token=""):
    command = [sys.executable, "-m", "pyqa", "serve", "--port", "0", *arguments]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"PYQA_TOKEN": token}
    ) as process:
        try:
            line = process.stderr.readline()
            port = re.search(r":(\d+)$", line)
            assert port, line + process.stderr.read()
            yield Server(process, int(port[1]))
        finally:
            process.terminate()
