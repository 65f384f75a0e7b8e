"""Which rows of a model's word table make up each word."""

import json
import string
import zlib
from itertools import chain, repeat
from typing import Literal, Protocol

import numpy as np
from tokenizers import Tokenizer
from tokenizers.models import WordPiece
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from pyqa.io.surrogates import encodable
from pyqa.text.words import Integers

VocabularyKind = Literal["pieces", "words"]


_LONGEST_WORD = 200  # Longer words are truncated, since they are slow to tokenise.


def tokenisable(word: str) -> str:
    return encodable(word[:_LONGEST_WORD])


def _is_plain(word: str) -> bool:
    return word.isascii() and (word.isalnum() or word in string.punctuation)


class Vocabulary(Protocol):
    kind: VocabularyKind
    size: int

    def __init__(self, serialised: str) -> None: ...

    def rows(self, words: list[str]) -> tuple[Integers, Integers]:
        """All the words' rows, one word after another, and how many each word has."""

    def serialise(self) -> str:
        """JSON that the constructor reads."""


class PieceVocabulary:
    """A Hugging Face tokenizer. Any word is a sequence of its pieces."""

    kind: VocabularyKind = "pieces"

    def __init__(self, serialised: str) -> None:
        self._tokenizer = Tokenizer.from_str(serialised)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        numbers = self._tokenizer.get_vocab()
        self.size = max(numbers.values()) + 1
        self._model, normaliser = self._tokenizer.model, self._tokenizer.normalizer
        added = self._tokenizer.get_added_tokens_decoder().values()
        self._is_bert = (
            isinstance(self._model, WordPiece)
            and isinstance(normaliser, BertNormalizer)
            and isinstance(self._tokenizer.pre_tokenizer, BertPreTokenizer)
            and not any(token.content.isalnum() for token in added)
        )
        self._is_uncased = self._is_bert and normaliser.lowercase
        self._whole = {x: at for x, at in numbers.items() if _is_plain(x)} if self._is_bert else {}

    def rows(self, words: list[str]) -> tuple[Integers, Integers]:
        # Most words are a single piece, which is found without a call into Python or the tokenizer.
        keys = map(str.lower, words) if self._is_uncased else words
        whole = np.fromiter(map(self._whole.get, keys, repeat(-1)), np.int64, len(words))
        others = np.flatnonzero(whole < 0)
        pieces = [self._pieces(words[at]) for at in others.tolist()]
        counts = np.ones(len(words), np.int64)
        counts[others] = list(map(len, pieces))
        rows = whole.repeat(counts)
        rows[rows < 0] = list(chain.from_iterable(pieces))
        return rows, counts

    def _pieces(self, word: str) -> list[int]:
        # Skip BERT's slow normaliser and pre-tokenizer, which at most lower-case a plain word.
        if self._is_bert and _is_plain(word):
            word = word[:_LONGEST_WORD].lower() if self._is_uncased else word[:_LONGEST_WORD]
            return [piece.id for piece in self._model.tokenize(word)]
        words = [tokenisable(word)]
        return self._tokenizer.encode(words, is_pretokenized=True, add_special_tokens=False).ids

    def frame(self) -> list[int]:
        """The special pieces that a transformer expects around a text."""
        return self._tokenizer.encode("").ids

    def serialise(self) -> str:
        return self._tokenizer.to_str()


class WordVocabulary:
    """A list of whole words, followed by spare rows that unknown words share by their hash."""

    kind: VocabularyKind = "words"
    SPARE_ROWS = 4096

    def __init__(self, serialised: str) -> None:
        self._words: list[str] = json.loads(serialised)
        self._rows = {word: row for row, word in enumerate(self._words)}
        self.size = len(self._words) + self.SPARE_ROWS

    def rows(self, words: list[str]) -> tuple[Integers, Integers]:
        return np.fromiter(map(self._row, words), np.int64), np.ones(len(words), np.int64)

    def serialise(self) -> str:
        return json.dumps(self._words)

    def _row(self, word: str) -> int:
        row = self._rows.get(word, self._rows.get(word.lower()))
        if row is not None:
            return row
        spare = zlib.crc32(word.lower().encode(errors="replace")) % self.SPARE_ROWS
        return len(self._words) + spare


VOCABULARIES: dict[VocabularyKind, type[Vocabulary]] = {
    "pieces": PieceVocabulary,
    "words": WordVocabulary,
}
