"""Which rows of a model's word table make up each word."""

import json
import zlib
from typing import Literal, Protocol

import numpy as np
from tokenizers import Tokenizer

from pyqa.data.words import Integers

VocabularyKind = Literal["pieces", "words"]


_LONGEST_WORD = 200  # The rest of a longer one says nothing more, and is slow to tokenise.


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
        self.size = max(self._tokenizer.get_vocab().values()) + 1

    def rows(self, words: list[str]) -> tuple[Integers, Integers]:
        # The tokenizer takes only valid Unicode, and a Python string can hold half a character.
        valid = [word[:_LONGEST_WORD].encode(errors="replace").decode() for word in words]
        pieces = self._tokenizer.encode(valid, is_pretokenized=True, add_special_tokens=False)
        owners = np.array(pieces.word_ids, np.int64)
        return np.array(pieces.ids, np.int64), np.bincount(owners, minlength=len(words))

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
        return (
            len(self._words) + zlib.crc32(word.lower().encode(errors="replace")) % self.SPARE_ROWS
        )


VOCABULARIES: dict[VocabularyKind, type[Vocabulary]] = {
    "pieces": PieceVocabulary,
    "words": WordVocabulary,
}
