"""Builds the int8 table of word vectors that a new model starts from."""

import json
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from pyqa.errors import PyqaError
from pyqa.io.downloads import model_file
from pyqa.nn.vectors import read_vectors
from pyqa.text.vocabulary import PieceVocabulary, Vocabulary, WordVocabulary

_TYPICAL_INTEGER = 12  # leaves int8 room for values ten times the usual size
_COMMON_ROWS = 10_000  # Files of vectors list common words first.
_OFFLINE_ADVICE = "Offline, pass --word-table FOLDER or --vectors FILE."


class WordTable(NamedTuple):
    vocabulary: Vocabulary
    rows: Tensor  # int8


def table_from_vectors(path: Path) -> WordTable:
    """Builds a table from a GloVe, word2vec or fastText text file."""
    words, vectors = read_vectors(path)
    spare_shape = WordVocabulary.SPARE_ROWS, vectors.shape[1]
    spare = torch.randn(spare_shape, generator=torch.Generator().manual_seed(0))
    rows = torch.cat([in_int8(torch.from_numpy(vectors)), in_int8(spare)])
    return WordTable(WordVocabulary(json.dumps(words)), rows)


def table_from_encoder(name: str) -> WordTable:
    """Builds a table from a BERT-like model's input embeddings, in a folder or on the hub."""
    tokenizer = model_file(name, "tokenizer.json", _OFFLINE_ADVICE)
    weights = model_file(name, "model.safetensors", _OFFLINE_ADVICE)
    try:
        vocabulary = PieceVocabulary(tokenizer.read_text(encoding="utf-8"))
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise PyqaError(f"{tokenizer}: not a tokenizer: {error}") from error
    try:
        with safe_open(weights, framework="pt") as tensors:
            keys = [key for key in tensors.keys() if key.endswith("word_embeddings.weight")]  # noqa: SIM118
            if not keys:
                raise PyqaError(f"{name}: has no word_embeddings table; use a BERT-like model")
            rows = tensors.get_tensor(keys[0])
    except SafetensorError as error:
        raise PyqaError(f"{weights}: {error}") from error
    if len(rows) < vocabulary.size:
        raise PyqaError(f"{name}: has {vocabulary.size} tokens but {len(rows)} embeddings")
    return WordTable(vocabulary, in_int8(rows[: vocabulary.size]))


def in_int8(rows: Tensor) -> Tensor:
    """Quantises vectors to int8. The scale is not kept, since the model normalises them."""
    typical = float(rows[:_COMMON_ROWS].abs().mean(1, dtype=torch.float64).median())
    scale = _TYPICAL_INTEGER / (typical or 1)
    blocks = (block.double().mul_(scale).round_().clamp_(-127, 127) for block in rows.split(1024))
    return torch.cat([block.to(torch.int8) for block in blocks])
