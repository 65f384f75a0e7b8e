"""Saves a PyTorch model to a folder, and loads it back."""

from collections.abc import Mapping
from pathlib import Path

import torch
from numpy.typing import NDArray
from torch import Tensor

from pyqa.nn.bert_source import bert_weights
from pyqa.nn.hardware import torch_settings
from pyqa.nn.model import Model
from pyqa.nn.recording import plans_of
from pyqa.nn.word_table import in_int8
from pyqa.store.bundle import BERT, TABLE
from pyqa.store.config import EncoderConfig
from pyqa.store.folder import mismatch, read_model, write_model
from pyqa_kernels.runtime import Quantised


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, NDArray]:
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}


def as_tensors(arrays: Mapping[str, NDArray]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def save_model(model: Model, folder: Path) -> None:
    write_model(
        folder, model.config, model.vocabulary, as_arrays(model.state_dict()), plans_of(model)
    )


def load_model(folder: Path) -> Model:
    with torch_settings():
        config, vocabulary, weights, _ = read_model(folder, encoder_weights=_from_source)
        arrays = {
            name: x.floats() if isinstance(x, Quantised) else x for name, x in weights.items()
        }
        try:
            model = Model.blank(config, vocabulary)
            model.load_state_dict(as_tensors(arrays))
        except RuntimeError as error:
            raise mismatch(folder, error) from error
    return model


def _from_source(encoder: EncoderConfig) -> dict[str, NDArray]:
    weights = {BERT + name: tensor.float() for name, tensor in bert_weights(encoder).items()}
    return as_arrays(weights | {TABLE: in_int8(weights[BERT + "pieces"])})
