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
from pyqa.nn.layers import Logits, Network
from pyqa.store.config import Architecture, ModelConfig
from pyqa.text.batch import Batch, Batcher
from pyqa.text.corpus import Corpus
from pyqa.text.layout import layout_codes
from pyqa.text.lexicon import DistinctWords, Lexicon
from pyqa.text.pieces import PieceFormat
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
        self._piece_format = None
        if encoder := config.encoder:
            marks = (int(vocabulary.rows([mark])[0][0]) for mark in "|;")
            self._piece_format = PieceFormat(
                encoder.opening_piece, encoder.closing_piece, encoder.positions, *marks
            )

    @property
    def windowing(self) -> Windowing:
        return Windowing(self.config.window_words, self.config.overlap_words)

    def batcher(self, corpus: Corpus, device: torch.device) -> Batcher:
        lexicon = Lexicon(corpus.spellings, self.vocabulary, spelt=self.characters is not None)
        layout = layout_codes(corpus) if self.config.layout else None
        return Batcher(corpus, lexicon, self._piece_format, layout, device)

    def forward(self, batch: Batch, words: DistinctWords) -> Logits:
        return self.network(batch, self.embed(words))

    def embed(self, words: DistinctWords) -> Tensor:
        """What `network` takes beside a batch of these words."""
        vectors = self.words(words)
        if self.characters:
            vectors = torch.cat([vectors, self.characters(words)], dim=1)
        return self.network.embed(vectors, words.shapes)
