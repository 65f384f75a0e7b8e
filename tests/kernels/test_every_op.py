"""What all the differentiable ops promise: checked arguments, repeatability and torch.compile."""

import pytest
import torch
from torch.utils.dlpack import to_dlpack

import pyqa_kernels as K
from pyqa_kernels import native
from pyqa_kernels.ops import binding

torch.manual_seed(0)
lstm, linear = K.LSTM(8, 4, True), K.Linear(16, 8, activation="gelu")
OPS = {
    "lstm": lambda x, n, **options: lstm(x, n, **options),
    "linear": lambda x, n, **options: linear([x, (x, x)], n, **options),
    "add_norm": lambda x, n, **options: K.add_norm([x, x.sin()], n, scales=[1, 3], **options),
    "point": lambda x, n, **options: K.point(x[:, :3], x, n, **options),
    "maxout": lambda x, n, **options: K.maxout(x, n, 4, shifts=x[:, :1], **options),
    "attention": lambda x, n, **options: K.attention(x, x.sin(), x.cos(), n, n, **options),
    "coattention": lambda x, n, **options: sum(K.coattention(x, x.sin(), n, n, **options)),
    "coattention_softmax": lambda x, n, **options: sum(K.coattention_softmax(x, n, n, **options)),
}
each_op = pytest.mark.parametrize("op", OPS.values(), ids=OPS)


def result_and_gradient(op, x, lengths):
    x = x.detach().requires_grad_()
    result = op(x, lengths)
    return result, *torch.autograd.grad(result.square().sum(), x)


@each_op
@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize(
    ("x", "lengths", "error"),
    [
        (torch.zeros(2, 8, 8), [3, 9], ValueError),
        (torch.zeros(2, 8, 8), [-1, 2], ValueError),
        (torch.zeros(2, 8, 8), [3], ValueError),
        (torch.zeros(2, 8, 8), [[3], [3]], ValueError),
        (torch.zeros(2, 8, 8), [3.0, 2.0], TypeError),
        (torch.zeros(2, 8), [3, 2], ValueError),
        (torch.zeros(2, 8, 8, dtype=torch.int32), [3, 2], TypeError),
    ],
)
def test_refuses_bad_arguments(op, backend, x, lengths, error):
    with pytest.raises(error):
        op(x, lengths, backend=backend)


@each_op
def test_refuses_a_back_end_that_cannot_run(op):
    for x, backend in [
        (torch.zeros(1, 8, 8), "fastest"),
        (torch.zeros(1, 8, 8, device="meta"), "native"),
    ]:
        with pytest.raises(ValueError, match=r"back ?end|weights are on"):
            op(x, [1], backend=backend)


@each_op
def test_takes_strided_inputs_and_int32_lengths(op):
    x, lengths = torch.randn(8, 3, 16).transpose(0, 1)[..., ::2], torch.tensor([8, 0, 5, 0, 2])
    assert torch.equal(op(x, lengths.int()[::2]), op(x.contiguous(), [8, 5, 2]))


@each_op
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_row_gives_the_same_bits_alone_and_in_a_batch_and_again(op, dtype):
    x, lengths = torch.randn(200, 8, 8).to(dtype), torch.randint(1, 9, (200,))
    together = result_and_gradient(op, x, lengths)
    assert all(map(torch.equal, together, result_and_gradient(op, x, lengths)))
    assert torch.equal(op(x[7:8], lengths[7:8]), together[0][7:8])


@each_op
def test_follows_autocast(op):
    x = torch.randn(2, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        result = op(x, [8, 3])
    assert result.dtype == (
        x.dtype if op in (OPS["coattention_softmax"], OPS["point"]) else torch.bfloat16
    )
    torch.testing.assert_close(result.float(), op(x, [8, 3]), atol=0.1, rtol=0.05)


@each_op
def test_compiles_as_one_graph(op):
    x, lengths = torch.randn(3, 8, 8), torch.tensor([8, 0, 5])
    compiled = torch.compile(op, fullgraph=True, backend="aot_eager")
    expected = result_and_gradient(op, x, lengths)
    torch.testing.assert_close(result_and_gradient(compiled, x, lengths), expected)


@each_op
def test_takes_a_gradient_that_has_no_memory(op):
    x = torch.randn(2, 8, 8, requires_grad=True)
    assert (torch.autograd.grad(op(x, [8, 3]).sgn().sum(), x)[0] == 0).all()


@pytest.mark.filterwarnings("ignore")
def test_refuses_a_trace_that_would_miss_a_kernel():
    with torch.no_grad(), pytest.raises(RuntimeError, match="cannot record"):
        torch.jit.trace(lambda x: K.add_norm([x], [8, 3]), torch.randn(2, 8, 8))


def spoiled(value):
    """Copies of an argument that no kernel may accept."""
    if isinstance(value, list) and value and isinstance(value[0], torch.Tensor):
        yield from ([*value[:-1], bad] for bad in spoiled(value[-1]))
    elif isinstance(value, torch.Tensor):
        yield value[1:]
        yield value[None]
        yield value.double()
        yield torch.stack([value, value], dim=-1)[..., 0]
        if value.dtype == torch.int64:
            yield value + 1000
            yield value - 1000


@each_op
def test_the_compiled_functions_check_every_array(op, instruction_set, monkeypatch):
    calls, cpu_op, export = [], native.cpu_op, binding._exported
    with monkeypatch.context() as patch:
        patch.setattr(binding, "_exported", lambda value: value)
        patch.setattr(native, "cpu_op", lambda name: lambda *values: calls.append((name, values)))
        result_and_gradient(op, torch.randn(3, 8, 8), torch.tensor([2, 0, 1]))
    assert calls
    for name, values in calls:
        for position, value in enumerate(values):
            for bad in spoiled(value):
                with pytest.raises(ValueError):
                    cpu_op(name)(*map(export, [*values[:position], bad, *values[position + 1 :]]))


def test_a_used_capsule_is_refused():
    capsule = to_dlpack(torch.zeros(1, 1))
    torch.from_dlpack(capsule)
    with pytest.raises(TypeError):
        native.cpu_op("point_forward")(1, capsule, capsule, capsule, capsule)
