"""The peers: each op in stock PyTorch, at its fastest.

They skip whatever a model can do without, such as zeroing padding. Masks are additive, [B, size].
"""

import torch
from torch.nn import functional


def additive_mask(lengths, size, dtype):
    is_padding = torch.arange(size, device=lengths.device) >= lengths[:, None]
    return is_padding.to(dtype) * -1e4


def coattention_softmax(affinity, context_mask, question_mask):
    over_question = (affinity + question_mask[:, None]).softmax(2)
    return over_question, (affinity + context_mask[..., None]).softmax(1)


def coattention(context, question, context_keys, question_keys, context_mask, question_mask):
    affinity = context_keys @ question_keys.mT
    over_question, over_context = coattention_softmax(affinity, context_mask, question_mask)
    return over_question @ question, over_question @ (over_context.mT @ context)


def transposed_coattention(
    context, question, context_keys, question_keys, context_mask, question_mask
):
    # With the long axis last, both softmaxes vectorise better.
    affinity = question_keys @ context_keys.mT
    over_context, over_question = coattention_softmax(affinity, question_mask, context_mask)
    return over_question.mT @ question, over_question.mT @ (over_context @ context)


def attention(queries, keys, values, key_mask, scale):
    return torch.baddbmm(key_mask[:, None], queries, keys.mT, alpha=scale).softmax(2) @ values


def fused_attention(queries, keys, values, key_mask, scale):
    heads = (x[:, None] for x in (queries, keys, values))
    mask = key_mask[:, None, None]
    return functional.scaled_dot_product_attention(*heads, attn_mask=mask, scale=scale)[:, 0]


def multi_head_attention(queries, keys, values, key_mask, heads, scale):
    split = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (queries, keys, values))
    mask = key_mask[:, None, None]
    attended = functional.scaled_dot_product_attention(*split, attn_mask=mask, scale=scale)
    return attended.transpose(1, 2).flatten(2)


def fused_coattention(context, question, context_keys, question_keys, context_mask, question_mask):
    # Three calls, because the fused kernels want keys and values of one width.
    summaries = fused_attention(question_keys, context_keys, context, context_mask, 1.0)
    return tuple(
        fused_attention(context_keys, question_keys, values, question_mask, 1.0)
        for values in (question, summaries)
    )


def linear(terms, weight, bias, activation):
    parts = [term[0] * term[1] if isinstance(term, tuple) else term for term in terms]
    x = functional.linear(torch.cat(parts, dim=2) if len(parts) > 1 else parts[0], weight, bias)
    return x if activation == "none" else getattr(functional, activation)(x)


def add_norm(terms, scales, weight=None, bias=None):
    total = terms[0]
    for term, scale in zip(terms[1:], scales[1:], strict=True):
        total = total.add(term, alpha=scale / scales[0])
    affine = (None if x is None else x.to(total.dtype) for x in (weight, bias))
    return functional.layer_norm(total, total.shape[2:], *affine)


def point(pointers, x):
    return pointers.float() @ x.float().mT


def maxout(x, shifts, pool):
    return (x + shifts).unflatten(2, (pool, -1)).amax(2)


def indexed_maxout(x, shifts, pool):
    return (x + shifts).unflatten(2, (pool, -1)).max(2).values
