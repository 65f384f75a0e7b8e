"""A network together with everything that it needs to read text."""

import torch
from torch import Tensor, nn

from pyqa.nn.accurate import Accurate
from pyqa.nn.classic.attentive import Attentive
from pyqa.nn.classic.bidaf import Bidaf
from pyqa.nn.classic.coattention import Coattention
from pyqa.nn.classic.dcn import Dcn
from pyqa.nn.classic.impatient import Impatient
from pyqa.nn.classic.linear import LinearReader
from pyqa.nn.classic.mix import Mix
from pyqa.nn.embeddings import CharacterCnn, WordVectors
from pyqa.nn.fast import Fast
from pyqa.nn.hardware import torch_settings
from pyqa.nn.layers import Logits, Network
from pyqa.reader.model_scorer import batch_format
from pyqa.store.config import Architecture, ModelConfig
from pyqa.text.batch import Batch, Batcher
from pyqa.text.corpus import Corpus
from pyqa.text.lexicon import DistinctWords
from pyqa.text.vocabulary import Vocabulary
from pyqa.text.windows import Windowing

NETWORKS: dict[Architecture, type[Network]] = {
    "fast": Fast,
    "accurate": Accurate,
    "linear": LinearReader,
    "attentive": Attentive,
    "impatient": Impatient,
    "mix": Mix,
    "coattention": Coattention,
    "dcn": Dcn,
    "bidaf": Bidaf,
}


class Model(nn.Module):
    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.words = WordVectors(vocabulary.size, config.word_width)
        self.characters = CharacterCnn(config.char_filters) if config.char_filters else None
        self.network = NETWORKS[config.arch](config)

    @classmethod
    def blank(cls, config: ModelConfig, vocabulary: Vocabulary) -> "Model":
        """A model whose weights are yet to be set, made without using up random numbers."""
        with torch_settings(), torch.random.fork_rng(devices=[]):
            return cls(config, vocabulary)

    @property
    def windowing(self) -> Windowing:
        return Windowing(self.config.window_words, self.config.overlap_words)

    def batcher(self, corpus: Corpus) -> Batcher:
        return batch_format(self.config, self.vocabulary).batcher(corpus)

    def forward(self, batch: Batch, words: DistinctWords) -> Logits:
        return self.network(batch, self.embed(words))

    def embed(self, words: DistinctWords) -> Tensor:
        """Embeds the distinct words, which `network` takes as its second argument."""
        vectors = self.words(words)
        if self.characters:
            vectors = torch.cat([vectors, self.characters(words)], dim=1)
        return self.network.embed(vectors, words)
