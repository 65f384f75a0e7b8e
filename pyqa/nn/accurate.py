"""The accurate network: the fast one, plus contextual word vectors from a pretrained BERT."""

from torch import Tensor

from pyqa.nn.bert import Bert
from pyqa.nn.fast import Fast
from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch
from pyqa_kernels import Linear, add_norm


class Accurate(Fast):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        assert config.encoder
        self.bert = Bert(config.encoder, config.word_width)
        self.project_bert = Linear(config.word_width, config.width)

    def texts(self, batch: Batch, words: Tensor) -> list[Tensor]:
        """Adds BERT's output to the word vectors of the passages and the questions. BERT reads the
        two separately, so a shared passage is encoded once."""
        lengths = batch.passage_lengths, batch.question_lengths
        pieces, results = (batch.passage_pieces, batch.question_pieces), []
        for x, text, n in zip(super().texts(batch, words), pieces, lengths, strict=True):
            in_context = self.dropout(add_norm([self.bert(text)], n))
            results.append(add_norm([x, self.project_bert(in_context, n)], n, scales=(1, 2)))
        return results
