import json
import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest

from pyqa.datasets import reading
from pyqa.text import chunks

NOTHING = SimpleNamespace(answers=lambda _: [], confidence=float, has_answer=bool)


def test_predict_takes_no_more_memory_for_more_rows(run, monkeypatch):
    reader = SimpleNamespace(rank=lambda pairs: (NOTHING for _ in pairs))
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
@pytest.mark.parametrize(
    ("text", "megabytes"),
    [
        ("'It rained all day. ' * 200_000", 300),
        ("' '.join(hashlib.md5(b'%d' % n).hexdigest() for n in range(4000))", 100),
    ],
    ids=["a million words", "hashes"],
)
def test_long_text_takes_little_memory(text, megabytes):
    program = f"""if True:
        import hashlib, re, pathlib, pyqa
        def peak():
            status = pathlib.Path("/proc/self/status").read_text()
            return int(re.search(r"VmHWM:\\s*(\\d+)", status)[1])
        reader, text = pyqa.load(threads=2), {text} + " Ada won the race."
        if "rained" not in text:  # without skimming, as a fine-tuned copy reads
            reader = reader.replace(scorer=reader.scorer.reader)
        before = peak()
        print(reader.answer("Who won the race?", text)[0].text, peak() - before)
    """
    answer, kilobytes = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert answer == "Ada" and int(kilobytes) < 1000 * megabytes
