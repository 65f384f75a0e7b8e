"""The bundled readers against DistilBERT and MiniLM-L6. Times are per question."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from machine import AVX2_ONLY

import pyqa_kernels as K


@pytest.mark.parametrize("avx2", [False, True], ids=["native", "avx2"])
def test_answering(benchmark, record, squad, device, avx2):
    if device != "cpu" or (avx2 and K.instruction_set() == "baseline"):
        pytest.skip("the peers run on x86 processors")
    pytest.importorskip("openvino", reason="needs the bench extra")
    line = [sys.executable, Path(__file__).with_name("answering.py"), squad, "8" if avx2 else "1"]
    options = {"env": os.environ | (AVX2_ONLY if avx2 else {}), "check": True}
    printed = benchmark.pedantic(subprocess.run, (line,), options | {"stdout": subprocess.PIPE})
    rows = json.loads(printed.stdout.splitlines()[-1])
    assert {row["op"] for row in rows} == {"fast", "accurate"}
    for row in rows:
        record(**row)
