"""Scores each question, and groups the results by kind of question and answer."""

import functools
import heapq
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from pyqa.datasets.examples import Dataset, Example, Label
from pyqa.evaluation.abstaining import Guess
from pyqa.evaluation.metrics import Match, match_answer
from pyqa.reader.answer import Answer
from pyqa.text.words import count_words

_QUESTION_WORDS = ("what", "which", "who", "when", "where", "why", "how many", "how", "other")
_QUESTION_WORD = re.compile(
    r"\b(what|which|who(?=m?\b|se\b)|when|where|why|how m(?:any|uch)|how)(?:m|se)?\b"
)
_KINDS = ("date", "number", "name", "other", "no answer")
_DATE = re.compile(
    r"\b(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|[Cc]entur(?:y|ies)|BCE?|AD|CE)\b"
    r"|(?<![\d$£€,.])\b(?:1\d|20)\d\ds?\b(?![,.]\d)"
)
_NUMBER = re.compile(
    r"(?<![\w-])-?\d|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|half|dozen|hundred|thousand|million|billion)s?\b",
    re.IGNORECASE,
)
_LONGEST_DATE_OR_NUMBER = 6  # words; a longer text only mentions one
_WITHIN_NAMES = {"a", "an", "the", "of", "and", "for", "in", "on", "de", "von", "van", "la", "s"}
_ANSWER_LENGTHS, _PASSAGE_LENGTHS = (1, 2, 3, 5, 10, 20), (50, 100, 150, 200, 400, 1000)


class Outcome(NamedTuple):
    example: Example
    answer: Answer | None
    match: Match
    passage_words: int

    @property
    def gold(self) -> Label | None:
        return self.example.labels[0] if self.example.labels else None


class Group(NamedTuple):
    name: str
    questions: int
    exact: float  # percentages
    f1: float


def outcomes_of(dataset: Dataset, guesses: Mapping[str, Guess]) -> list[Outcome]:
    words_in = functools.cache(count_words)
    outcomes = []
    for example in dataset.examples:
        answer, golds = guesses[example.id].answer, example.gold_texts
        match = match_answer(answer.text if answer else "", golds, dataset.is_squad2)
        outcomes.append(Outcome(example, answer, match, words_in(example.context)))
    return outcomes


def worst(outcomes: Sequence[Outcome], count: int) -> list[Outcome]:
    """Returns the `count` errors with the lowest F1, the most confident first on a tie."""
    errors = (outcome for outcome in outcomes if not outcome.match.exact)
    return heapq.nsmallest(
        count, errors, lambda o: (o.match.f1, -o.answer.score if o.answer else 0)
    )


def by_group(outcomes: Sequence[Outcome]) -> dict[str, list[Group]]:
    answerable = [outcome for outcome in outcomes if outcome.gold]
    return {
        "Question word": _groups(
            outcomes, _QUESTION_WORDS, lambda o: question_word(o.example.question)
        ),
        "Answer kind": _groups(
            outcomes, _KINDS, lambda o: answer_kind(o.gold.text if o.gold else None)
        ),
        "Words in the answer": _by_length(
            answerable, _ANSWER_LENGTHS, lambda o: count_words(o.gold.text) if o.gold else 0
        ),
        "Words in the passage": _by_length(outcomes, _PASSAGE_LENGTHS, lambda o: o.passage_words),
    }


def question_word(question: str) -> str:
    found = _QUESTION_WORD.search(question.lower())
    return found[1].replace("much", "many") if found else "other"


def answer_kind(text: str | None) -> str:
    if text is None:
        return "no answer"
    words = [word for word in re.findall(r"\w+", text) if word not in _WITHIN_NAMES]
    is_short = len(text.split()) <= _LONGEST_DATE_OR_NUMBER
    capitals = [word[0].isupper() for word in words if not word[0].isdigit()]
    is_name = bool(capitals) and all(capitals) and words[0][0].isupper()
    if is_short and _DATE.search(text):
        return "date"
    if is_short and _NUMBER.search(text) and not (is_name and len(capitals) > 1):
        return "number"
    return "name" if is_name else "other"


def _by_length(
    outcomes: Sequence[Outcome], tops: Sequence[int], length: Callable[[Outcome], int]
) -> list[Group]:
    bounds = zip((0, *tops), tops, strict=False)
    names = [f"{low + 1}–{top}" if low + 1 < top else str(top) for low, top in bounds]
    names.append(f"over {tops[-1]}")
    return _groups(outcomes, names, lambda outcome: names[bisect_left(tops, length(outcome))])


def _groups(
    outcomes: Sequence[Outcome], names: Sequence[str], name_of: Callable[[Outcome], str]
) -> list[Group]:
    matches = defaultdict(list)
    for outcome in outcomes:
        matches[name_of(outcome)].append(outcome.match)
    return [
        Group(
            name, len(found), 100 * fmean(m.exact for m in found), 100 * fmean(m.f1 for m in found)
        )
        for name in names
        if (found := matches[name])
    ]
