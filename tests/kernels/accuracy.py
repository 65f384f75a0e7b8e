"""Holds a kernel to its reference: no further from float64 than twice PyTorch at the same dtype."""

import torch
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

DTYPES = [torch.float32, torch.bfloat16]
seeds = st.integers(0, 2**31)
widths = st.sampled_from([1, 3, 16, 17, 33, 64, 200])
quick = settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])


def random_lengths(batch, steps):
    """Lengths that include a full row and, if there is room, an empty one."""
    lengths = torch.randint(0, steps + 1, (batch,))
    lengths[-1:] = 0
    lengths[:1] = steps
    return lengths[torch.randperm(batch)]


def sequences(lengths, steps, width, scale=1.0):
    """Random rows with NaN as their padding."""
    x = scale * torch.randn(len(lengths), steps, width)
    return x.masked_fill(torch.arange(steps)[:, None] >= lengths[:, None, None], torch.nan)


def results_and_gradients(op, inputs, module, dtype, working_dtype, backend):
    inputs = [x.to(dtype).to(working_dtype).requires_grad_() for x in inputs]
    parameters = []
    if module is not None:
        module.to(torch.promote_types(working_dtype, torch.float32))
        parameters = list(module.parameters())
    outputs = op(*inputs, backend=backend)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    generator = torch.Generator().manual_seed(0)
    incoming = [torch.randn(y.shape, generator=generator).to(dtype).to(y) for y in outputs]
    assert all(y.dtype == working_dtype for y in outputs)
    if not outputs[0].requires_grad:
        return [*outputs, *map(torch.zeros_like, inputs + parameters)]
    return [
        *outputs,
        *torch.autograd.grad(outputs, inputs + parameters, incoming, materialize_grads=True),
    ]


def assert_accurate(op, inputs, dtype, module=None, backend=None):
    exact = results_and_gradients(op, inputs, module, dtype, torch.float64, "reference")
    plain = results_and_gradients(op, inputs, module, dtype, dtype, "reference")
    fast = results_and_gradients(op, inputs, module, dtype, dtype, backend)
    for number, (truth, stock, ours) in enumerate(zip(exact, plain, fast, strict=True)):
        assert ours.shape == truth.shape
        if truth.numel():
            # The floor is for the small cases where PyTorch happens to round perfectly.
            floor = (1 + truth.abs().max()) * max(torch.finfo(dtype).eps, 2e-6)
            allowed = 2 * (stock - truth).abs().max() + floor
            assert (ours - truth).abs().max() <= allowed, f"result {number}"
    for x, gradient in zip(inputs, fast[len(fast) - len(inputs) - count(module) :], strict=False):
        assert (gradient[x.isnan()] == 0).all()
    with torch.no_grad():
        inferred = op(*(x.to(dtype) for x in inputs), backend=backend)
    first = inferred[0] if isinstance(inferred, tuple) else inferred
    torch.testing.assert_close(first, fast[0])


def count(module):
    return 0 if module is None else len(list(module.parameters()))
