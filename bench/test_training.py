"""Whole commands, timed from the start of the process to its end, scoring the dev set included."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import synthetic
from machine import AVX2_ONLY

import pyqa_kernels as K

PEER = "eager PyTorch"
COMMANDS = {"pyqa": ["-m", "pyqa.train"], PEER: [Path(__file__).with_name("stock_train.py")]}


def train(command, *arguments, avx2=False):
    with tempfile.TemporaryDirectory() as out:
        line = [sys.executable, *COMMANDS[command], *arguments, "--out", out]
        environment = os.environ | (AVX2_ONLY if avx2 else {})
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, line)), stdout=subprocess.PIPE, env=environment)
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    assert status == 0
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return {"seconds": seconds, "megabytes": megabytes, "f1": json.loads(printed)["f1"]}


@pytest.fixture
def against_eager(benchmark, record, device):
    """Trains one epoch on each side, and gives pyqa's F1."""

    def run(label, data, avx2=False):
        arguments = *data, "--device", device, "--epochs", 1
        ours = benchmark.pedantic(train, ("pyqa", *arguments), {"avx2": avx2}, rounds=1)
        print(f"pyqa, {label}: {ours}", file=sys.stderr)  # in case the peer runs out of time
        peer = train(PEER, *arguments, avx2=avx2)
        record(
            op="train",
            case=f"{label}: F1 {ours['f1']:.1f} against {peer['f1']:.1f}",
            seconds=ours["seconds"],
            peer=PEER,
            peers={PEER: peer["seconds"]},
            megabytes=ours["megabytes"],
            peer_megabytes=peer["megabytes"],
        )
        return ours["f1"]

    return run


@pytest.fixture
def squad_files(squad):
    return "--train", squad / "train-v1.1.json.gz", "--dev", squad / "dev-v1.1.json.gz"


def test_epoch(against_eager, squad_files):
    assert against_eager("1 epoch", squad_files) >= 77


def test_epoch_with_avx2_only(against_eager, squad_files, device):
    if device != "cpu" or K.instruction_set() == "baseline":
        pytest.skip("needs an x86 processor with AVX2")
    assert against_eager("1 epoch, AVX2", squad_files, avx2=True) >= 77


def test_epoch_on_synthetic_data(against_eager, request, tmp_path):
    if not request.config.getoption("end_to_end") or "PYQA_TEST_DATA" in os.environ:
        pytest.skip("needs --end-to-end, and stands in for PYQA_TEST_DATA")
    assert against_eager("1 synthetic epoch", synthetic.write_data(tmp_path)) > 0
