"""The parts that every network has: word vectors going in, and logits coming out."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch
from pyqa.text.lexicon import DistinctWords
from pyqa_kernels import Linear, point, span_logits, take_rows

# Works out a network's attention weights [B, n, m] when a picture needs them. One that attends
# with the whole question at once has m = 1.
Attention = Callable[[], Tensor]


class Logits(NamedTuple):
    """A network's output, in float32 with -inf at padding. `no_answer` takes part in the softmax
    over starts."""

    start: Tensor  # [B, n]
    end: Tensor  # [B, n]
    no_answer: Tensor  # [B]
    attention: Attention | None = None
    earlier: tuple[Tensor, ...] = ()  # starts and ends [B, 2, n] of earlier decoder iterations

    def log_odds(self) -> Tensor:
        """The log odds [B] that each row has an answer."""
        return self.start.logsumexp(1) - self.no_answer


class Network(nn.Module):
    """The base of all networks. `network(batch, network.embed(vectors, words))` gives `Logits`."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.dropout = SequenceDropout(config.dropout)

    def embed(self, vectors: Tensor, words: DistinctWords) -> Tensor:
        """Applies the layers that need no context, so that they run once per distinct word."""
        return vectors

    def texts(self, batch: Batch, words: Tensor) -> list[Tensor]:
        return [take_rows(words, batch.passages), take_rows(words, batch.questions)]

    def add_encoder(self, config: ModelConfig, make: Callable[[], nn.Module]) -> None:
        self.encoder = make()
        self.question_encoder = make() if config.encoders == "separate" else None

    def encode(self, batch: Batch, passages: Tensor, questions: Tensor) -> tuple[Tensor, Tensor]:
        """Encodes the passages [P, n, .] and the questions [B, m, .] separately, so that a shared
        passage is encoded once."""
        of_questions = self.question_encoder or self.encoder
        return (
            self.encoder(self.dropout(passages), batch.passage_lengths),
            of_questions(self.dropout(questions), batch.question_lengths),
        )


def pointers(count: int, width: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(count, width)))


def point_at(vectors: Tensor, x: Tensor, lengths: Tensor) -> Tensor:
    """[B, k, n]: each word's dot product with k vectors that every row shares."""
    return point(vectors.expand(len(x), -1, -1), x, lengths)


def near_identity(width: int) -> Linear:
    """A layer tanh(W x + b) whose W starts as the identity, so that words attend to similar words
    from the first step."""
    layer = Linear(width, width, activation="tanh")
    nn.init.eye_(layer.weight)
    return layer


def logits_from(scores: Tensor, lengths: Tensor, attention: Attention | None = None) -> Logits:
    """Builds `Logits` from each word's start, end and no-answer ("doubt") scores [B, 3, n]."""
    return Logits(*span_logits(scores, lengths), attention)


def take_words(x: Tensor, positions: Tensor) -> Tensor:
    """Picks the word at `positions` from each row: [B, d]."""
    return x[torch.arange(len(x), device=x.device), positions]


class SequenceDropout(nn.Module):
    """Drops the same features at every step of a sequence."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.keep = 1 - rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.keep == 1:
            return x
        return x * x.new_empty(len(x), 1, x.shape[2]).bernoulli_(self.keep).div_(self.keep)
