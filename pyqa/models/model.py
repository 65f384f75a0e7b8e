"""A network together with everything that it needs to read text."""

import torch
from torch import Tensor, nn

from pyqa.data.batch import Batcher
from pyqa.data.corpus import Corpus
from pyqa.data.lexicon import DistinctWords, Lexicon
from pyqa.data.pieces import PieceFormat
from pyqa.data.vocabulary import Vocabulary
from pyqa.data.windows import Windowing
from pyqa.models.accurate import Accurate
from pyqa.models.coattention import Coattention
from pyqa.models.config import Architecture, ModelConfig
from pyqa.models.fast import Fast
from pyqa.models.layers import Network, WordVectors

NETWORKS: dict[Architecture, type[Network]] = {
    "fast": Fast,
    "accurate": Accurate,
    "coattention": Coattention,
}


class Model(nn.Module):
    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.words = WordVectors(vocabulary.size, config.word_width)
        self.network = NETWORKS[config.arch](config)

    @property
    def windowing(self) -> Windowing:
        return Windowing(self.config.window_words, self.config.overlap_words)

    def batcher(self, corpus: Corpus, device: torch.device) -> Batcher:
        encoder, form = self.config.encoder, None
        if encoder:
            form = PieceFormat(encoder.opening_piece, encoder.closing_piece, encoder.positions)
        return Batcher(corpus, Lexicon(corpus.spellings, self.vocabulary), form, device)

    def embed(self, words: DistinctWords) -> Tensor:
        """What `network` takes beside a batch of these words."""
        return self.network.embed(self.words(words), words.shapes)
