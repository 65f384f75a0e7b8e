"""Races each op against its peers, and ends the run with a table of the ratios."""

import json
import os
from pathlib import Path

import machine
import pytest
import report
import torch

import pyqa_kernels
from pyqa.cli.process import keep_freed_memory
from pyqa.nn.hardware import choose_hardware

ROWS = pytest.StashKey[list]()


def pytest_addoption(parser):
    add = parser.addoption
    add("--device", choices=["cpu", "cuda"], help="by default a GPU, if there is one")
    add("--end-to-end", action="store_true", help="also train and answer on PYQA_TEST_DATA")
    add("--compile-all", action="store_true", help="try torch.compile at every size")
    add("--results", type=Path, help="write the table's rows to this JSON file")
    add("--update-results", type=Path, help="replace only the same cases in this JSON file")


def pytest_configure(config):
    config.stash[ROWS] = []
    if (path := config.getoption("update_results")) and not path.is_file():
        raise pytest.UsageError(f"{path} does not exist; write it with --results")


@pytest.fixture(scope="session")
def device(request):
    keep_freed_memory()  # as `pyqa train` does, for the peers as much as for pyqa
    return choose_hardware(request.config.getoption("device")).device.type


@pytest.fixture(params=[torch.bfloat16, torch.float32], ids=["bf16", "fp32"])
def dtype(request, device):
    if request.param == torch.bfloat16 and device == "cpu" and not pyqa_kernels.cpu_has_bfloat16():
        pytest.skip("the processor has no bfloat16 instructions")
    return request.param


@pytest.fixture(params=["forward", "forward+backward"])
def passes(request):
    with torch.set_grad_enabled(request.param != "forward"):
        yield request.param


@pytest.fixture(scope="session")
def squad(request):
    if not request.config.getoption("end_to_end"):
        pytest.skip("needs --end-to-end")
    if "PYQA_TEST_DATA" not in os.environ:
        pytest.skip("set PYQA_TEST_DATA to a folder that holds squad/train-v1.1.json.gz")
    return Path(os.environ["PYQA_TEST_DATA"], "squad")


@pytest.fixture
def compiled(request):
    """Gives {name: function} with a static compilation of a peer, at the sizes that get one."""
    torch.compiler.reset()

    def peers(size, function, *arguments, name="torch.compile"):
        if not (size.headline or request.config.getoption("compile_all")):
            return {}
        fast = torch.compile(function, dynamic=False, fullgraph=True)
        return {name: lambda: fast(*arguments)}

    return peers


@pytest.fixture
def record(request, benchmark):
    def add(**row):
        benchmark.extra_info.update(row)
        request.config.stash[ROWS].append(row)

    return add


@pytest.fixture
def race(benchmark, record, device):
    """Times {name: function}, one of which is "pyqa". The work is the least that the op needs."""

    def run(op, case, functions, dtype, operations, bytes_moved):
        times = machine.time_in_turns(functions, device)
        ours = times.pop("pyqa")
        peer = min(times, key=times.get)
        benchmark.pedantic(machine.seconds_per_call, (functions["pyqa"], 1, device), rounds=3)
        limits = {
            "products": operations / machine.operations_per_second(device, dtype),
            "memory": bytes_moved / machine.bytes_per_second(device),
        }
        record(
            op=op,
            case=case,
            seconds=ours,
            peer=peer,
            peers=times,
            megabytes=machine.peak_megabytes(functions["pyqa"], device),
            peer_megabytes=machine.peak_megabytes(functions[peer], device),
            limit=max(limits, key=limits.get),
            share_of_limit=max(limits.values()) / ours,
        )

    return run


@pytest.fixture
def race_layer(race, dtype, passes):
    """Checks a differentiable op against its peers at the real positions, and then races them.

    Each entry is (function, the tensors to differentiate). `operations` counts the forward pass.
    Peers named in `inexact` may differ when there is padding.
    """

    def run(op, size, functions, is_real, operations, inexact=()):
        trains = passes != "forward"
        function, inputs = functions["pyqa"]
        with torch.no_grad():
            outputs = as_tuple(function())
        incoming = [torch.randn_like(y) * is_real for y in outputs]

        def with_passes(function, inputs):
            if not trains:
                return lambda: as_tuple(function())
            # Each contender gets the incoming gradients laid out like its own outputs.
            pairs = zip(as_tuple(function()), incoming, strict=True)
            laid_out = [torch.empty_like(y).copy_(gradient) for y, gradient in pairs]
            return lambda: torch.autograd.grad(as_tuple(function()), inputs, laid_out)

        runs = {name: with_passes(*entry) for name, entry in functions.items()}
        expected = runs["pyqa"]()
        for name, peer in runs.items():
            results = peer()
            if name in inexact and not is_real.all():
                continue
            for ours, theirs in zip(expected, results, strict=True):
                difference = (ours.float() - theirs.float()) * (1 if trains else is_real)
                tolerance = 2e-3 if dtype == torch.float32 else 0.08
                assert difference.norm() <= tolerance * ours.float().norm(), name
        bytes_moved = sum(x.nbytes for x in (*inputs, *outputs)) * (2 if trains else 1)
        case = f"{size} {str(dtype).removeprefix('torch.')} {passes}"
        race(op, case, runs, dtype, operations * (3 if trains else 1), bytes_moved)

    return run


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.hookimpl(trylast=True, wrapper=True)
def pytest_terminal_summary(terminalreporter, config):
    result = yield
    if rows := config.stash[ROWS]:
        results = {"machine": report.describe_machine(config.getoption("device")), "rows": rows}
        terminalreporter.section("pyqa against the fastest peer")
        terminalreporter.write_line(report.table(results))
        if path := config.getoption("results"):
            path.write_text(json.dumps(results, indent=1) + "\n")
        if path := config.getoption("update_results"):
            results = report.updated(json.loads(path.read_text()), results)
            path.write_text(json.dumps(results, indent=1) + "\n")
    return result
