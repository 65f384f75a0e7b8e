import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest

from pyqa.datasets import reading
from pyqa.text import chunks


def test_predict_takes_no_more_memory_for_more_rows(run, monkeypatch):
    reader = SimpleNamespace(answer_many=lambda pairs, **_: [[]] * len(pairs))
    monkeypatch.setattr("pyqa.load", lambda *_, **__: reader)
    monkeypatch.setattr(chunks, "_CHUNK_CHARACTERS", 20_000)
    monkeypatch.setattr(reading, "_IDS_IN_MEMORY", 100)

    def peak(count):
        rows = ({"id": n, "question": "Who?", "context": f"Ada {n} won."} for n in range(count))
        Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        tracemalloc.start()
        try:
            run("predict", "rows.jsonl", "--out", "out.jsonl")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # Imports.
    assert peak(6000) < peak(600) + 50_000


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_million_words_take_under_half_a_gigabyte():
    program = """if True:
        import re, pathlib, pyqa
        def peak():
            status = pathlib.Path("/proc/self/status").read_text()
            return int(re.search(r"VmHWM:\\s*(\\d+)", status)[1])
        reader = pyqa.load(device="cpu")
        before = peak()
        text = "It rained all day. " * 200_000 + "Ada won the race."
        print(reader.answer("Who won the race?", text)[0].text, peak() - before)
    """
    output = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True
    )
    answer, kilobytes = output.split()
    assert answer == "Ada" and int(kilobytes) < 500_000
