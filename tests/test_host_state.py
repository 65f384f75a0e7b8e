"""The library leaves its host's global state as it found it, and does not depend on it."""

import csv
import gc
import logging
import os
import random
import signal
import subprocess
import sys
import warnings
from contextlib import contextmanager

import matplotlib
import numpy as np
import optuna
import pytest
import torch

import pyqa
from pyqa.datasets.builtin import SAMPLE_PATH
from pyqa.datasets.reading import DatasetParser, read_dataset
from pyqa.processes import joining
from pyqa.training import trainer
from pyqa.training.settings import Settings
from pyqa.training.tuning import tune

TINY = {"epochs": 0.5, "width": 16, "batch_size": 16, "dropout": 0.2, "device": "cpu"}
LONG_PASSAGE = "It rained. " * 20_000 + "Ada won."


def host_state():
    loggers = map(logging.getLogger, ("", "pyqa", "optuna", "matplotlib"))
    return {
        "torch's generator": torch.get_rng_state().tolist(),
        "torch's seed": torch.initial_seed(),
        "CUDA's generators": [state.tolist() for state in torch.cuda.get_rng_state_all()],
        "Python's generator": random.getstate(),
        "NumPy's generator": [np.asarray(part).tolist() for part in np.random.get_state()],
        "gradients": (torch.is_grad_enabled(), torch.is_inference_mode_enabled()),
        "autocast": (torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")),
        "autocast's cache": torch.is_autocast_cache_enabled(),
        "new tensors": (torch.get_default_dtype(), torch.get_default_device()),
        "NumPy's errors": np.geterr(),
        "loggers": [(log.level, log.disabled, log.propagate, [*log.handlers]) for log in loggers],
        "warnings": [*warnings.filters],
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "streams": (sys.stdout, sys.stderr),
        "environment": dict(os.environ),
        "collector": gc.isenabled(),
        "CSV's limit": csv.field_size_limit(),
        "Matplotlib": dict(dict.items(matplotlib.rcParams)),  # Indexing would choose a backend.
    }


@contextmanager
def unchanged_host():
    before = host_state()
    yield
    assert [name for name, value in host_state().items() if value != before[name]] == []


@pytest.fixture(scope="module", autouse=True)
def lazy_imports():
    """torch's first optimiser imports modules that add warnings filters and set a variable."""
    torch.optim.AdamW([torch.zeros(1)])


@pytest.fixture(scope="module")
def weights(sample, vectors, tmp_path_factory):
    def weights(**settings):
        out = tmp_path_factory.mktemp("fit")
        start = {"device": "cpu"} if "init" in settings else TINY | {"vectors": vectors}
        pyqa.fit(sample[:64], sample[:4], out=out, keep_last=True, **start | settings)
        return (out / "model.safetensors").read_bytes()

    return weights


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@contextmanager
def default_device(device):
    torch.set_default_device(device)
    try:
        yield
    finally:
        torch.set_default_device(None)


HOST_MODES = {
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "uncached autocast": lambda: torch.autocast("cpu", torch.float16, cache_enabled=False),
    "bfloat16": lambda: default_dtype(torch.bfloat16),
    "float64": lambda: default_dtype(torch.float64),
    "default device": lambda: default_device("meta"),
}
RUNS = {
    "new": {"precision": "float32"},
    "bfloat16": {"precision": "bfloat16", "arch": "dcn", "pool": 2},
    "fine-tuning": {"init": "fast", "epochs": 1},
}


@pytest.fixture(scope="module", params=RUNS)
def usual_run(request, weights):
    return RUNS[request.param], weights(**RUNS[request.param])


@pytest.mark.parametrize("mode", HOST_MODES)
def test_fit_gives_the_same_weights_in_any_mode_and_restores_it(weights, usual_run, mode):
    settings, expected = usual_run
    with HOST_MODES[mode](), unchanged_host():
        is_same = weights(**settings) == expected
    assert is_same


def test_the_first_fit_with_its_imports_leaves_every_generator(vectors, tmp_path):
    settings = TINY | {"vectors": str(vectors), "out": str(tmp_path)}
    script = f"""
import pickle, random, numpy, torch, pyqa

def states():
    return random.getstate(), pickle.dumps(numpy.random.get_state()), torch.get_rng_state().tolist()

before = states()
pyqa.fit({str(SAMPLE_PATH)!r}, **{settings!r})
assert states() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_autocast_sees_each_steps_new_weights(weights, monkeypatch):
    train_step, is_fresh = trainer.Trainer.train_step, []

    def checking(self, *given):
        weight = self.optimiser.matrices[0]
        identity = torch.eye(weight.shape[1])
        with self.hardware.autocast():
            is_fresh.append(torch.equal(weight @ identity, weight.detach() @ identity))
        return train_step(self, *given)

    monkeypatch.setattr(trainer.Trainer, "train_step", checking)
    weights(precision="bfloat16")
    assert len(is_fresh) > 1 and all(is_fresh)


def test_a_fit_that_fails_restores_the_host(weights, monkeypatch):
    monkeypatch.setattr(trainer, "span_loss", lambda *_: 1 / 0)
    with (
        torch.no_grad(),
        default_dtype(torch.float64),
        unchanged_host(),
        pytest.raises(ZeroDivisionError),
    ):
        weights()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_fit_leaves_the_gpus_generators(weights, device):
    torch.cuda.manual_seed_all(7)
    before = torch.cuda.get_rng_state_all()
    weights(device=device)
    assert all(map(torch.equal, before, torch.cuda.get_rng_state_all()))


def test_tune_ignores_and_restores_the_host(sample, vectors, tmp_path, caplog):
    def search(name):
        given = {"vectors": vectors, "epochs": 0.3, "width": 16, "device": "cpu"}
        found = tune(Settings.from_python(given, None), sample, sample[:20], tmp_path / name, 2)
        return found["f1"], found["settings"]

    expected = search("usual")
    caplog.set_level(optuna.logging.DEBUG, "optuna")
    with torch.inference_mode(), default_dtype(torch.bfloat16), unchanged_host():
        assert search("hosted") == expected


def test_a_report_leaves_matplotlib_and_the_warnings_filters(sample, small_model):
    reader = pyqa.load(small_model)
    with unchanged_host():
        assert "data:image/svg" in pyqa.report(sample[:3], reader).html(examples=[])


def test_joining_other_processes_leaves_a_silenced_logger_silent(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "0")
    for name, value in ("is_initialized", True), ("get_rank", 0), ("get_world_size", 2):
        monkeypatch.setattr(torch.distributed, name, lambda value=value: value)
    monkeypatch.setattr(log := logging.getLogger("pyqa"), "disabled", True)
    with joining():
        assert log.disabled
    assert log.disabled


@pytest.fixture
def long_cells(tmp_path):
    """A file with long cells, in a host whose own limit is shorter than the header's names."""
    path = tmp_path / "long.csv"
    path.write_text("question,context,answer\n" + f'Who won?,"{LONG_PASSAGE}",Ada\n' * 3)
    usual = csv.field_size_limit(5)
    yield path
    csv.field_size_limit(usual)


def test_long_cells_load_under_the_hosts_csv_limit(long_cells):
    with unchanged_host():
        assert [e.context for e in read_dataset(long_cells).examples] == [LONG_PASSAGE] * 3


def test_the_csv_limit_is_the_hosts_at_every_moment(long_cells):
    """Another thread could run at any call, and the host's own code runs between rows."""
    limits, profiler = set(), sys.getprofile()
    sys.setprofile(lambda *_: limits.add(csv.field_size_limit()))
    try:
        for _ in DatasetParser(long_cells, streams=True).examples():
            with pytest.raises(csv.Error, match="field limit"):
                next(csv.reader(["too long"]))
    finally:
        sys.setprofile(profiler)
    assert limits == {5}
