"""Scoring words with a transformer that reads a question and a window as one row of tokens."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from pyqa.errors import PyqaError, QuestionError, stop_if_unwanted
from pyqa.nn.hardware import Hardware, on, torch_settings
from pyqa.reader.scorer import (
    Floats,
    Limits,
    Pairs,
    WordLogits,
    batches_of,
    log_sum_exp,
)
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.vocabulary import tokenisable
from pyqa.text.windows import Window, Windowing
from pyqa.text.words import Integers, without_shouting

# The settings that nearly all Hugging Face question-answering models were trained with.
_ROW_TOKENS, _OVERLAP_TOKENS, _ANSWER_WORDS = 384, 128, 30
_BLOCK_WORDS, _BLOCKS_AT_ONCE = 2000, 32  # The tokenizer takes a kilobyte for each word.
_BATCH_TOKENS = {"cpu": 1500, "cuda": 50_000}


class HuggingFaceScorer:
    temperature = folder = None
    threshold = 0.5

    def __init__(self, model: nn.Module, tokenizer: Any, hardware: Hardware) -> None:
        self.model, self.hardware, self.max_answer_words = model, hardware, _ANSWER_WORDS
        self.parameters = sum(weight.numel() for weight in model.parameters())
        self.name = str(model.name_or_path or type(model).__name__)
        self.tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text.
        self.padding = tokenizer.pad_token_id or 0
        self.has_segments = "token_type_ids" in tokenizer.model_input_names
        positions = getattr(model.config, "max_position_embeddings", -1)
        # RoBERTa and its kin number positions from just past their padding token.
        table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
        if (unused := getattr(table, "padding_idx", None)) is not None:
            positions -= unused + 1
        self.longest_row = min(tokenizer.model_max_length, positions if positions > 0 else 1 << 20)

        # A row's parts in order: (what it is, its segment number, its special tokens).
        names = (
            ("question", "context")
            if tokenizer.padding_side == "right"
            else ("context", "question")
        )
        pair = self.tokenizer.encode("a", "b")
        kinds = zip(pair.sequence_ids, pair.type_ids, pair.ids, strict=True)
        self.template = [
            (None if text is None else names[text], segment, [token for *_, token in tokens])
            for (text, segment), tokens in groupby(kinds, key=lambda kind: kind[:2])
        ]
        self.special_count = sum(len(tokens) for name, _, tokens in self.template if not name)
        self.null_token = tokenizer.cls_token_id  # Pointing at it means "no answer".

    def open(self, corpus: Corpus, limits: Limits, threads: int) -> "_Session":
        return _Session(self, corpus, limits, threads)


class _Session:
    def __init__(
        self, scorer: HuggingFaceScorer, corpus: Corpus, limits: Limits, threads: int
    ) -> None:
        self._scorer, self._passages, self._threads = scorer, corpus.passages, threads
        row = limits.window or min(_ROW_TOKENS, scorer.longest_row)
        if not scorer.special_count + 2 <= row <= scorer.longest_row:
            raise PyqaError(
                f"this model reads {scorer.special_count + 2} to {scorer.longest_row} tokens"
                f" at a time, not {row}"
            )
        self._room, self._overlap = row - scorer.special_count, limits.overlap
        questions = [
            " ".join(map(tokenisable, without_shouting(question).split()))
            for question in corpus.question_texts
        ]
        encoded = scorer.tokenizer.encode_batch_fast(questions, add_special_tokens=False)
        self._questions = [question.ids[: limits.question] for question in encoded]
        most = self._room - max(self._room // 8, (limits.overlap or 0) + 1)
        for index, question in enumerate(self._questions):
            if len(question) > most:
                raise QuestionError(
                    index,
                    f"the question's {len(question)} tokens leave too little of a row of {row} for"
                    f" the text and its overlap; the limit is {max(most, 0)}",
                )
        self._tokens, self._first_words, last_words = _tokenise(scorer.tokenizer, corpus)
        # One token can hold more words than an answer may, as in a line of dashes.
        self._longest = limits.answer or scorer.max_answer_words
        self._last_words = np.minimum(last_words, self._first_words + min(self._longest, row) - 1)

    def windows(self, question: int, passage: int) -> list[Window]:
        """Cuts the passage into windows by token count, and moves each bound to a word's start."""
        base, length = (int(column[passage]) for column in self._passages)
        first, last = self._first_words.searchsorted([base, base + length])
        size = self._room - len(self._questions[question])
        overlap = min(_OVERLAP_TOKENS, size // 2) if self._overlap is None else self._overlap

        def word_at(token: int) -> int:
            if token in (0, last - first):
                return length if token else 0
            return int(self._first_words[first + token - 1]) + 1 - base

        cuts = Windowing(size, overlap, self._longest).cut(int(last - first))
        windows = [Window(*map(word_at, cut)) for cut in cuts]
        starts = self._first_words[first:last] - base
        return [w for w in windows if np.diff(starts.searchsorted(w[2:])).item()]

    def attention(self, pair: Pairs) -> list[tuple[str, Floats]]:
        return []

    def logits(self, pairs: Pairs) -> Iterator[WordLogits]:
        first, length = pairs.windows
        starts, ends = self._first_words.searchsorted([first, first + length])
        asked = np.array([len(self._questions[number]) for number in pairs.questions], np.int64)
        contexts = Spans(starts, np.minimum(ends - starts, self._room - asked))
        sizes = contexts.length + asked + self._scorer.special_count
        most = _BATCH_TOKENS[self._scorer.hardware.device.type]
        for rows in batches_of(np.argsort(-sizes, kind="stable"), sizes, most):
            stop_if_unwanted()
            given = (
                pairs.questions[rows],
                pairs.windows.take(rows),
                contexts.take(rows),
                sizes[rows],
            )
            with torch_settings(self._threads), torch.inference_mode():
                logits = self._read(*given)
            yield WordLogits(rows, *logits)

    def _read(
        self, questions: Integers, windows: Spans, contexts: Spans, sizes: Integers
    ) -> tuple[Floats, Floats, Floats]:
        scorer, device = self._scorer, self._scorer.hardware.device
        tokens = np.full((len(sizes), sizes.max()), scorer.padding)
        segments, in_context = np.zeros_like(tokens), np.zeros(tokens.shape, np.bool)
        for row, (question, first, length) in enumerate(zip(questions, *contexts, strict=True)):
            texts: dict[str, Any] = {
                "question": self._questions[question],
                "context": self._tokens[first:][:length],
            }
            at = 0
            for name, segment, special in scorer.template:
                part = texts[name] if name else special
                place = row, slice(at, at := at + len(part))
                tokens[place], segments[place], in_context[place] = part, segment, name == "context"
        inputs = {
            "input_ids": tokens,
            "attention_mask": (np.arange(tokens.shape[1]) < sizes[:, None]).astype(np.int64),
        } | ({"token_type_ids": segments} if scorer.has_segments else {})
        output = scorer.model(**{name: on(device, array) for name, array in inputs.items()})
        start, end = output.start_logits.float(), output.end_logits.float()

        null = on(device, (tokens == scorer.null_token).argmax(1))[:, None]
        no_answer = (start + end).gather(1, null)[:, 0]
        width, places = int(windows.length.max()), contexts.positions()
        for_words = []
        for logits, words in ((start, self._first_words), (end, self._last_words)):
            # Tokens outside the context go to an extra column, which is then dropped.
            owners = np.full(tokens.shape, width)
            owners[in_context] = words[places] - windows.first.repeat(contexts.length)
            owners[in_context] = owners[in_context].clip(
                max=windows.length.repeat(contexts.length) - 1
            )
            for_words.append(_pooled(logits, on(device, owners), width))
        # This keeps each span's odds against no answer as the model's own logits give them.
        first, last, none = (x.cpu().numpy() for x in (*for_words, no_answer))
        return first, last, (log_sum_exp(first) + log_sum_exp(last))[:, 0] - none


def _pooled(logits: Tensor, owners: Tensor, width: int) -> Tensor:
    """Combines token logits into word logits, by log-sum-exp over each word's tokens."""
    totals = torch.zeros(len(logits), width + 1, dtype=torch.float64, device=logits.device)
    return totals.scatter_add_(1, owners, logits.double().exp())[:, :width].log().float()


def _tokenise(tokenizer: Tokenizer, corpus: Corpus) -> tuple[Integers, ...]:
    """All the passages' tokens, and the words in which each begins and ends.

    The tokenizer sees one space wherever the text has any white space.
    """
    spellings = np.array(list(map(tokenisable, corpus.spellings)), object)
    spaces = np.array(["", " "], object)
    is_spaced = np.append(False, corpus.starts[1:] > corpus.ends[:-1]).astype(np.int8)
    blocks = [
        slice(at, min(at + _BLOCK_WORDS, first + length))
        for first, length in zip(*corpus.passages, strict=True)
        for at in range(first, first + length, _BLOCK_WORDS)
    ]
    is_spaced[corpus.passages.first[corpus.passages.length > 0]] = 0
    parts = [np.zeros((3, 0), np.int64)]
    for at in range(0, len(blocks), _BLOCKS_AT_ONCE):
        group = blocks[at : at + _BLOCKS_AT_ONCE]
        texts = [spaces[is_spaced[block]] + spellings[corpus.words[block]] for block in group]
        encoded = tokenizer.encode_batch(list(map("".join, texts)), add_special_tokens=False)
        for block, words, tokens in zip(group, texts, encoded, strict=True):
            seams = np.fromiter(map(len, words[:-1]), np.int64).cumsum()
            begins, ends = np.array(tokens.offsets, np.int64).reshape(-1, 2).T
            first = block.start + np.maximum.accumulate(seams.searchsorted(begins, "right"))
            last = np.maximum(first, block.start + seams.searchsorted(ends))
            parts.append(np.array([tokens.ids, first, last], np.int64))
    return tuple(np.concatenate(parts, axis=1))
