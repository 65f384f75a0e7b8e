"""Expands the lines of `contrasts.toml` into ways to state, deny and ask about an event.

The slots are `a` (who acts), `b` (the other party), `o` (a thing), `t` (a time), `p` (a place),
and for attributes and lists `m` (a modifier) and `v` (its value).
"""

from functools import cache
from typing import NamedTuple

from .values import load, split


class Frame(NamedTuple):
    """The patterns of an event's slots, and its templates. A question comes with its slot."""

    slots: dict[str, str]
    statements: list[str]
    denials: list[str]
    questions: list[tuple[str, str]]
    listed: bool = False


def forms_of(verb: str) -> list[str]:
    """The forms of a verb, in which `_` stands for a space."""
    return [form.replace("_", " ") for form in verb.split()]


def headline(base: str) -> str:
    """The third person singular of a verb."""
    if base.endswith("y") and base[-2] not in "aeiou":
        return base[:-1] + "ies"
    return base + ("es" if base.endswith(("s", "sh", "ch")) else "s")


def action(verb: str, things: str, paraphrase: str = "") -> Frame:
    """Someone acts on a thing."""
    base, past, done = forms_of(verb)
    statements = [f"{{a}} {past} the {{o}}", f"the {{o}} was {done} by {{a}}"] * 2
    statements += [f"{{o}} {done} by {{a}}", f"{{a}} {headline(base)} {{o}}"]
    denials = [
        f"{{a}} did not {base} the {{o}}",
        f"{{a}} never {past} the {{o}}",
        f"{{a}} refused to {base} the {{o}}",
        f"the {{o}} wasn't {done} by {{a}}",
    ]
    questions = [("a", f"Who was the {{o}} {done} by?"), ("t", f"When was the {{o}} {done}?")]
    for plain, did in [(base, past), *([forms_of(paraphrase)] if paraphrase else [])]:
        questions += [("a", f"Who {did} the {{o}}?")] * 2
        questions += [("o", f"What did {{a}} {plain}?")]
        questions += [("t", f"When did {{a}} {plain} the {{o}}?")]
        questions += [("p", f"Where did {{a}} {plain} the {{o}}?")]
    return Frame({"a": "<name>;<name>;the <role>", "o": things}, statements, denials, questions)


def meeting(verb: str, parties: str, converses: str = "") -> Frame:
    """One party acts on another of its kind."""
    base, past, done = forms_of(verb)
    statements = [f"{{a}} {past} {{b}}", f"{{b}} was {done} by {{a}}"] * 2
    statements += [f"{{a}} {headline(base)} {{b}}"]
    denials = [f"{{a}} did not {base} {{b}}", f"{{a}} never {past} {{b}}"]
    questions = [("a", f"Who {past} {{b}}?"), ("b", f"Who did {{a}} {base}?")] * 2
    questions += [("a", f"Who was {{b}} {done} by?"), ("b", f"Who was {done} by {{a}}?")]
    questions += [("t", f"When did {{a}} {base} {{b}}?"), ("p", f"Where did {{a}} {base} {{b}}?")]
    for converse in split(converses):
        statements += [f"{{b}} {converse} {{a}}"] * 2
        questions += [("b", f"Who {converse} {{a}}?")]
    if parties == "<team>":
        statements = [statement.replace(" was ", " were ") for statement in statements]
    return Frame({"a": parties, "b": parties}, statements, denials, questions)


def transfer(giving: str, taking: str, things: str) -> Frame:
    """A thing passes from one party to another."""
    (give, gave, given), (take, took) = forms_of(giving), forms_of(taking)
    statements = [
        f"{{a}} {gave} the {{o}} to {{b}}",
        f"{{b}} {took} the {{o}} from {{a}}",
        f"the {{o}} was {given} to {{b}} by {{a}}",
    ]
    denials = [f"{{a}} did not {give} the {{o}} to {{b}}"]
    questions = [
        ("a", f"Who {gave} the {{o}}?"),
        ("a", f"Who {gave} the {{o}} to {{b}}?"),
        ("a", f"Who did {{b}} {take} the {{o}} from?"),
        ("b", f"Who {took} the {{o}}?"),
        ("b", f"Who did {{a}} {give} the {{o}} to?"),
        ("o", f"What did {{a}} {give} to {{b}}?"),
        ("o", f"What did {{b}} {take}?"),
        ("t", f"When did {{b}} {take} the {{o}}?"),
    ]
    return Frame({"a": "<name>", "b": "<name>", "o": things}, statements, denials, questions)


def attribute(modifiers: str, values: str, statements: str, questions: str) -> Frame:
    """A value that depends on a modifier."""
    asks = [("v", question) for question in split(questions)]
    return Frame({"m": modifiers, "v": values}, split(statements), [], asks)


def listing(items: str, modifiers: str, statements: str, questions: str) -> Frame:
    """A list that is answered whole."""
    return attribute(modifiers, items, statements, questions)._replace(listed=True)


@cache
def frames(family: str) -> list[Frame]:
    """All frames of one family in `contrasts.toml`."""
    readers = {
        "actions": action,
        "meetings": meeting,
        "transfers": transfer,
        "attributes": attribute,
        "lists": listing,
    }
    return [readers[family](*split(line, "|")) for line in split(load("contrasts")[family], "\n")]
