import numpy as np
import pytest
import torch
from sizes import Size, mask_of
from torch.nn import functional

import pyqa_kernels as K

SIZES = [
    Size(1, 30, 1),
    Size(1, 4000, 1),
    Size(32, None, 1),
    Size(64, 4000, 1),
    Size(1024, None, 1),
    Size(1024, 300, 1, headline=True),
    Size(4096, 30, 1),
]


def by_cummax(start, end):
    best, where = start.cummax(1)
    scores, ends = (best + end).max(1, keepdim=True)
    return where.gather(1, ends), ends, scores


def by_pooling(start, end, cap):
    before = functional.pad(start, (cap - 1, 0), value=-torch.inf)
    scores, ends = (functional.max_pool1d(before[:, None], cap, 1)[:, 0] + end).max(1, keepdim=True)
    window = before.gather(1, ends + torch.arange(cap, device=start.device))
    return ends + window.argmax(1, keepdim=True) - (cap - 1), ends, scores


def by_arrays(xp, running_best, start, end, cap):
    """For NumPy and CuPy, given the best start logit that each end can reach."""
    totals = running_best + end
    ends = totals.argmax(1)[:, None]
    distance = ends - xp.arange(start.shape[1])
    starts = xp.where((distance >= 0) & (distance < cap), start, -xp.inf).argmax(1)[:, None]
    return starts, ends, xp.take_along_axis(totals, ends, 1)


def array_peers(start, end, cap):
    reach = cap or start.shape[1]
    if start.is_cpu:
        start, end = start.numpy(), end.numpy()
        return {"NumPy": lambda: by_arrays(np, np.maximum.accumulate(start, 1), start, end, reach)}
    try:
        import cupy
        from cupyx.scipy.ndimage import maximum_filter1d
    except ImportError:
        return {}
    start, end = cupy.from_dlpack(start), cupy.from_dlpack(end)
    window = {"size": reach, "axis": 1, "mode": "nearest", "origin": (reach - 1) // 2}
    return {"CuPy": lambda: by_arrays(cupy, maximum_filter1d(start, **window), start, end, reach)}


@pytest.mark.parametrize("cap", [None, 15, 200], ids=lambda cap: f"cap{cap}")
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_best_spans(race, compiled, size, cap, device):
    """The peers get their padding ready masked. Those that ignore a cap still race under one."""
    lengths, _ = size.lengths(device)
    is_real = mask_of(lengths)
    start, end = torch.randn(2, *is_real.shape, device=device).masked_fill(~is_real, -torch.inf)
    functions = {
        "pyqa": lambda: K.best_spans(start, end, lengths, max_length=cap),
        "cummax": lambda: by_cummax(start, end),
        **array_peers(start, end, cap if device == "cuda" else None),
        **(
            compiled(size, by_pooling, start, end, cap)
            if cap
            else compiled(size, by_cummax, start, end)
        ),
    }
    if cap:
        functions["pooling"] = lambda: by_pooling(start, end, cap)
    for name, function in functions.items():
        its_cap = None if name in ("cummax", "NumPy") else cap
        expected = K.best_spans(start, end, lengths, max_length=its_cap)
        for ours, theirs in zip(expected, function(), strict=True):
            assert ours.tolist() == theirs.tolist(), name
    case = f"{size.batch}x{size.words or 'SQuAD'} {f'cap {cap}' if cap else 'no cap'}"
    race("best_spans", case, functions, torch.float32, 0, 8 * int(lengths.sum()))
