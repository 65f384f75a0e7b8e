"""Imports run one way, and answering needs no PyTorch."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import pyqa
from pyqa.datasets.builtin import SAMPLE_PATH

PACKAGE = Path(pyqa.__file__).parent
# Each may import only those before it.
LAYERS = "errors io text datasets store reader nn loading processes evaluation training server cli"
NEED_TORCH = {"nn", "training"}


def imports_in(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS.split())
def test_a_layer_imports_only_those_below_it(layer):
    above = {f"pyqa.{name}" for name in LAYERS.partition(layer + " ")[2].split()}
    heavy = {"torch", "pyqa_kernels.ops", "pyqa.nn"} if layer not in NEED_TORCH else set()
    paths = [*PACKAGE.glob(f"{layer}/**/*.py"), *PACKAGE.glob(f"{layer}.py")]
    assert paths
    for path in paths:
        tree = ast.parse(path.read_text())
        for nodes, barred in (ast.walk(tree), above), (tree.body, heavy):
            found = [x for x in imports_in(nodes) for y in barred if f"{x}.".startswith(f"{y}.")]
            assert not found, path


def test_the_lean_install_lacks_only_torch():
    root = Path(__file__).parents[1]
    needed = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    lean = (root / "requirements-lean.txt").read_text().splitlines()[1:]
    assert lean == [name for name in needed if not name.startswith("torch")]


def python(program, *arguments, folder=None):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=folder)


def without_torch(*arguments, folder):
    program = "import sys; sys.modules['torch'] = None; from pyqa.cli import main; main()"
    return python(program, *arguments, folder=folder)


@pytest.mark.parametrize("command", ["ask", "predict", "evaluate", "check", "report"])
def test_commands_work_without_torch(command, tmp_path):
    (tmp_path / "a.csv").write_text("question,context,answer\nWho won?,Bo lost. Ada won.,Ada\n")
    given = ["Which moon?", SAMPLE_PATH] if command == "ask" else ["a.csv"]
    result = without_torch(command, *given, folder=tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["train"],
        ["tune", "--train", SAMPLE_PATH],
        ["evaluate", SAMPLE_PATH, "--device", "cuda"],
        ["evaluate", SAMPLE_PATH, "--model", "owner/name"],
    ],
)
def test_what_needs_torch_says_so(arguments, tmp_path):
    result = without_torch(*arguments, folder=tmp_path)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert result.stderr.endswith("needs PyTorch, which is not installed: pip install torch\n")


@pytest.mark.parametrize("first", ["torch", "pyqa_kernels.runtime"])
def test_torch_may_be_imported_before_the_kernels_or_after(first):
    program = f"""if True:
        import {first}, pyqa
        reader = pyqa.load("fast", threads=2)
        answers = reader.answer("Who won?", "Ada won.")
        import torch, pyqa_kernels as K
        torch.set_num_threads(2)
        x = torch.randn(64, 99, 32)
        torch.testing.assert_close(K.add_norm([x], [99] * 64), torch.layer_norm(x, [32]))
        assert reader.answer("Who won?", "Ada won.") == answers != []
    """
    result = python(program)
    assert result.returncode == 0, result.stderr
