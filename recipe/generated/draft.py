"""A text under construction, with its questions and the places of their answers."""

import re
from random import Random

NO_ANSWER = range(0)


def capital(text: str) -> str:
    """The text with its first letter in upper case and the others as they are."""
    return text[:1].upper() + text[1:]


class Draft:
    """A text that grows at its end, so that a span stays right once it is recorded."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.text = ""
        self.questions: dict[str, range] = {}
        self.asked: set[str] = set()

    def add(self, piece: str) -> range:
        """Appends a piece and returns its place."""
        self.text += piece
        return range(len(self.text) - len(piece), len(self.text))

    def fill(self, template: str, values: dict[str, str]) -> dict[str, range]:
        """Appends a template as a sentence and returns the place of each `{slot}`."""
        spans: dict[str, range] = {}
        start = len(self.text)
        for at, part in enumerate(re.split(r"\{(\w+)\}", template)):
            piece = values[part] if at % 2 else part
            span = self.add(capital(piece) if len(self.text) == start else piece)
            if at % 2:
                spans.setdefault(part, span)
        return spans

    def ask(self, question: str, span: range) -> None:
        """Records a new question, now and then typed carelessly."""
        if question.lower() in self.asked:
            return
        self.asked.add(question.lower())
        if question.endswith("?"):
            question = capital(question)
        roll = self.rng.random()
        if roll < 0.1:
            question = question.lower().rstrip("?")
        elif roll < 0.13:
            question = question.rstrip("?")
        elif roll < 0.16:
            question = question.replace("What is ", "What's ").rstrip("?") + "?"
        self.questions[question] = span
