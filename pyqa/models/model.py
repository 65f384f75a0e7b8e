"""A network together with everything that it needs to read text."""

from collections.abc import Callable

from torch import nn

from pyqa.data.batch import Batch
from pyqa.data.vocabulary import Vocabulary
from pyqa.data.windows import Windowing
from pyqa.models.coattention import Coattention
from pyqa.models.config import Architecture, ModelConfig
from pyqa.models.fast import Fast
from pyqa.models.layers import Logits, WordVectors

NETWORKS: dict[Architecture, Callable[[ModelConfig], nn.Module]] = {
    "fast": Fast,
    "coattention": Coattention,
}


class Model(nn.Module):
    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.windowing = Windowing(config.window_words, config.overlap_words)
        self.words = WordVectors(vocabulary.size, config.word_width)
        self.network = NETWORKS[config.arch](config).float()

    def forward(self, batch: Batch) -> Logits:
        return self.network(batch, self.words(batch.words))
