"""Replaces a Hugging Face model's attention and linear layers with pyqa's CPU ops."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel

from pyqa_kernels import Linear, attention, use_int8

# Model types whose attention has no window, bias or mask other than for padding.
_PLAIN_ATTENTION = {"bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"}
_FEWEST_INT8_OUTPUTS = 64  # The answer head stays in floats.


def use_native_attention(model: PreTrainedModel) -> None:
    if model.config.model_type in _PLAIN_ATTENTION and not getattr(
        model.config, "is_decoder", False
    ):
        AttentionInterface.register("pyqa", _attention)
        AttentionMaskInterface.register("pyqa", lambda *_, attention_mask, **__: attention_mask)
        model.set_attn_implementation("pyqa")


def _attention(
    module: nn.Module, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, **options: Any
) -> tuple[Tensor, None]:
    """[B, heads, T, d] in and [B, T, heads, d] out. The mask is [B, T], with padding last."""
    heads, lengths = queries.shape[1], mask.sum(1)
    queries, keys, values = (x.transpose(1, 2).flatten(2) for x in (queries, keys, values))
    output = attention(
        queries, keys, values, lengths, lengths, heads=heads, scale=options["scaling"]
    )
    return output.unflatten(2, (heads, -1)), None


class _Int8Linear(Linear):
    """Stands in for an `nn.Linear`."""

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        tokens = x.reshape(1, -1, self.in_features)
        return super().forward(tokens, [tokens.shape[1]]).view(*x.shape[:-1], -1)


def use_int8_linears(model: nn.Module) -> None:
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear and layer.out_features >= _FEWEST_INT8_OUTPUTS:
            with torch.device("meta"):
                replacement = _Int8Linear(layer.in_features, layer.out_features)
            replacement.weight, replacement.bias = layer.weight, layer.bias
            model.set_submodule(name, use_int8(replacement))
