"""The Triton kernels compile well for Ampere and Hopper. Needs no GPU.

PYQA_TEST_FULL=1 compiles every specialisation; otherwise a sample is.
"""

import json
import os
import subprocess
import sys
from importlib import import_module
from itertools import product
from pathlib import Path

import pytest
import torch
import triton_device  # noqa: F401  (skips this module if Triton is missing)

launch = import_module("pyqa_kernels.ops.coattention.gpu.launch")

ARCHITECTURES = (80, 90)
# The limit of consumer cards; sm_80 allows 163 KB and sm_90 227 KB.
SHARED_MEMORY_LIMIT = 99 * 1024

# One case for each specialisation: (op, dtype, m) and, for the fused kernels, both widths.
HALVES = ("float16", "bfloat16")
SOFTMAX_CASES = list(product(["softmax"], (*HALVES, "float32"), (11, 20, 50, 100, 200, 300)))
FUSED_CASES = [
    ("fused", dtype, m, *widths)
    for dtypes, width_classes in [
        (HALVES, [(200, 128), (300, 100), (67, 131)]),
        (("float32", "tf32"), [(200, 128), (67, 131)]),
    ]
    for dtype, m, widths in product(dtypes, (20, 100), width_classes)
]

if os.environ.get("PYQA_TEST_FULL") == "1":
    CASES = [(sm, *case) for case in SOFTMAX_CASES + FUSED_CASES for sm in ARCHITECTURES]
else:
    CASES = [
        (80, "softmax", "float32", 300),
        (90, "softmax", "bfloat16", 20),
        (80, "fused", "bfloat16", 20, 200, 128),
        (90, "fused", "bfloat16", 20, 200, 128),
        (80, "fused", "float16", 100, 67, 131),
        (90, "fused", "float32", 20, 200, 128),
    ]


@pytest.fixture(scope="module")
def compiled():
    command = [sys.executable, Path(__file__).with_name("triton_compiler.py"), json.dumps(CASES)]
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return dict(zip(CASES, json.loads(process.stdout), strict=True))


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))
def test_kernels_fit_the_gpu(compiled, case):
    assert len(compiled[case]) == 2, "one forward and one backward kernel serve every length"
    for kernel in compiled[case]:
        assert kernel["spilled_bytes"] == 0, kernel
        assert kernel["shared_bytes"] <= SHARED_MEMORY_LIMIT, kernel
        if "fused" in case:
            assert kernel["tensor_core_ops"], kernel


def test_cases_cover_every_softmax_specialisation():
    def specialisation(m):
        return launch.softmax_tile(m), m > launch.softmax_tile(m).columns

    covered = {specialisation(m) for *_, m in SOFTMAX_CASES}
    assert {specialisation(m) for m in range(1000)} == covered


@pytest.mark.parametrize("dtype", [*HALVES, "float32"])
def test_cases_cover_every_fused_specialisation(dtype):
    def specialisation(m, width, key_width):
        options = launch.fused_options(m, width, key_width, getattr(torch, dtype))
        return *options.values(), m > options["BLOCK_M"]

    covered = {specialisation(*sizes) for _, name, *sizes in FUSED_CASES if name == dtype}
    widths = [*range(18), 64, 200, 400, 4096]
    possible = product([0, 1, 32, 33, 64, 65, 4000], widths, widths)
    assert {specialisation(*sizes) for sizes in possible} == covered


@pytest.mark.parametrize(("setting", "precision"), [("ieee", "tf32x3"), ("tf32", "tf32")])
def test_float32_follows_the_tf32_setting(setting, precision):
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, setting
    try:
        assert launch.fused_options(20, 64, 64, torch.float32)["DOT"].precision == precision
    finally:
        matmul.fp32_precision = before
