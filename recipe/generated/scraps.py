"""Texts of a few words: a bare value, which answers nothing, and a tiny statement, which does."""

from random import Random

from .draft import Draft
from .values import Values, load, split


def make_scrap(rng: Random) -> Draft:
    """A stray name, date or heading, or one with just enough words to say something."""
    draft, values, data = Draft(rng), Values(rng), load("scraps")
    facts = rng.sample(data["facts"], 2)
    if rng.random() < 0.45:
        draft.add(values.draw(rng.choice([facts[0]["value"], data["strays"]])))
        draft.ask(values.draw(facts[0]["questions"]), range(0))
    else:
        before, after = rng.choice(split(facts[0]["texts"])).split("{}")
        draft.add(before)
        start = len(draft.text)
        draft.add(values.draw(facts[0]["value"]))
        span = range(start, len(draft.text))
        draft.add(after)
        draft.ask(values.draw(facts[0]["questions"]), span)
    alike = [fact for fact in data["facts"] if fact["value"] == facts[0]["value"]]
    for other in (rng.choice(alike), facts[1]):
        if other is not facts[0]:
            draft.ask(values.draw(other["questions"]), range(0))
    return draft
