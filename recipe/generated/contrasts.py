"""Short sentences, with questions that one swapped or denied detail makes unanswerable."""

import re
from random import Random
from typing import NamedTuple

from .draft import NO_ANSWER, Draft
from .frames import Frame, frames
from .values import Values, load, split

FAMILIES = {"actions": 28, "meetings": 30, "transfers": 12, "attributes": 22, "lists": 8}


class Fact(NamedTuple):
    """What a sentence is about. A denied fact has no spans."""

    slots: dict[str, str]
    spans: dict[str, range]


def draw_list(values: Values, pattern: str) -> str:
    """From 5 to 20 different items, joined as in a sentence."""
    items: dict[str, None] = {}
    size = values.rng.randint(5, 20)
    while len(items) < size:
        items[values.draw(pattern)] = None
    *most, last = items
    return ", ".join(most) + values.rng.choice([" and ", " and ", ", and ", ", "]) + last


def draw_slots(values: Values, frame: Frame, patterns: dict[str, str]) -> dict[str, str]:
    """New values for all of a frame's slots."""
    slots = {slot: values.fresh(pattern) for slot, pattern in patterns.items()}
    if frame.listed:
        slots["v"] = draw_list(values, patterns["v"])
    return slots


def write_fact(
    draft: Draft, values: Values, frame: Frame, slots: dict[str, str], denied: bool
) -> Fact:
    """Writes one clause, for an event perhaps with a time and a place."""
    rng, slots = draft.rng, dict(slots)
    template = rng.choice(frame.denials if denied else frame.statements)
    if "a" in slots and not denied:
        if rng.random() < 0.25:
            slots["p"], template = values.fresh("<town>"), template + " in {p}"
        if rng.random() < 0.45:
            word, slots["t"] = values.fresh("<when>").split(" ", 1)
            fronted = rng.random() < 0.3
            template = f"{word} {{t}}, {template}" if fronted else f"{template} {word} {{t}}"
    spans = draft.fill(template, slots)
    return Fact(slots, {} if denied else spans)


def answers(facts: list[Fact], slot: str, given: dict[str, str]) -> list[range]:
    """The places of `slot` in the facts that agree with all that a question gives."""
    matching = [fact for fact in facts if given.items() <= fact.slots.items()]
    return [fact.spans[slot] for fact in matching if slot in fact.spans]


def make_scrap(draft: Draft, values: Values) -> Draft:
    """A placeholder or heading that answers nothing."""
    data = load("contrasts")
    draft.add(values.draw(data["scraps"]))
    for question in draft.rng.sample(split(data["scrap_questions"]), 3):
        draft.ask(question, NO_ANSWER)
    return draft


def ask_about(draft: Draft, frame: Frame, facts: list[Fact], spare: dict[str, str]) -> None:
    """Asks up to six questions, using the `spare` values, which no fact has, for near misses."""
    rng = draft.rng
    for _ in range(rng.randint(4, 6)):
        answerable, before = rng.random() > 0.3, len(draft.questions)
        for attempt in range(25):
            slot, template = rng.choice(frame.questions)
            slots = dict(rng.choice(facts).slots)
            named = re.findall(r"\{(\w)\}", template)
            if slot not in slots and rng.random() < 0.85:
                continue
            if not answerable and "b" in slots and rng.random() < 0.6:
                slots["a"], slots["b"] = slots["b"], slots["a"]
            elif not answerable and rng.random() < 0.7:
                changed = rng.choice(named)
                slots[changed] = rng.choice([spare, *(fact.slots for fact in facts)])[changed]
            found = answers(facts, slot, {name: slots[name] for name in named})
            if len(found) == answerable:
                draft.ask(template.format(**slots), found[0] if found else NO_ANSWER)
            if len(draft.questions) > before:
                break
            if attempt == 15 and before < 3:
                answerable = not answerable


def make_contrast(rng: Random) -> Draft:
    """One to four sentences: parallel facts of one frame, and perhaps an unrelated one."""
    draft, values = Draft(rng), Values(rng)
    if rng.random() < 0.02:
        return make_scrap(draft, values)
    values.currency = values.currency if values.currency != "{}" else "${}"
    family = rng.choices(list(FAMILIES), list(FAMILIES.values()))[0]
    frame = rng.choice(frames(family))
    patterns = dict(frame.slots)
    spare = draw_slots(values, frame, patterns)
    events = [draw_slots(values, frame, patterns)]
    for _ in range(rng.choice([0, 1] if frame.listed else [0, 0, 1, 1, 1, 2])):
        event = draw_slots(values, frame, patterns)
        if any(event[x] == old[x] for old in [spare, *events] for x in event):
            continue
        if "b" in event and len(events) == 1 and rng.random() < 0.4:
            event["a"] = events[0]["b"]
        events.append(event)
    if "o" in patterns and rng.random() < 0.35:
        thing, count = spare["o"], len(events) + 1
        words = rng.sample(split(load("contrasts")["modifiers"]), count)
        for event, word in zip([spare, *events], words, strict=True):
            event["o"] = f"{word} {thing}"
    denied = len(events) > 1 and bool(frame.denials) and rng.random() < 0.35
    if denied and rng.random() < 0.6:
        shared = rng.choice(list(patterns))
        kept = {**events[-1], shared: events[0][shared]}
        events[-1] = kept if kept["a"] != kept.get("b") else events[-1]
    plan = [(event, denied and event is events[-1]) for event in events]
    if len(events) == 1 and frame.denials and rng.random() < 0.06:
        plan = [(events[0], True)]
    rng.shuffle(plan)

    facts, ending = [], rng.choice([". "] * 6 + [".\n", "\n"])
    aside = rng.randrange(len(plan)) if "a" in patterns and rng.random() < 0.2 else None
    for at, (event, is_denied) in enumerate(plan):
        if at == aside:
            other = rng.choice(frames("attributes"))
            draft.fill(rng.choice(other.statements), draw_slots(values, other, other.slots))
            draft.add(ending)
        facts.append(write_fact(draft, values, frame, event, is_denied))
        draft.add(ending)
    draft.text = draft.text.rstrip()
    ask_about(draft, frame, facts, spare)
    return draft
