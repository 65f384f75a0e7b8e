"""Fictional names and values in many formats, drawn from patterns.

In a pattern, `;` separates alternatives, `<3-9>` and `<0.5-9.5>` are numbers, `<money 5-90>` is a
price, and `<name>` is a pattern of `words.toml`, a list of words there, or a built-in value.
"""

import re
import string
import tomllib
import unicodedata
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from random import Random
from typing import Any


@cache
def load(name: str) -> dict[str, Any]:
    """A data file of this package."""
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def split(text: str, mark: str = ";") -> list[str]:
    """The stripped parts of a text that are not empty."""
    return [part.strip() for part in text.split(mark) if part.strip()]


class Values:
    """Draws the values of one text, which share a currency and a way of writing dates."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.words = load("words")
        self.currency = rng.choice(self.words["currencies"])
        self.date_format = rng.choice(self.words["dates"])
        self.day = date(2012, 1, 1) + timedelta(rng.randrange(7000))
        self.clock = rng.choice(["", "", " am", " AM", "am"])
        self.cents = rng.random() < 0.7
        self.used: set[str] = set()

    def fresh(self, pattern: str) -> str:
        """A value that this text does not yet have, if the pattern allows one."""
        for _ in range(30):
            if (value := self.draw(pattern)) not in self.used:
                break
        self.used.add(value)
        return value

    def draw(self, pattern: str) -> str:
        """Any value of a pattern."""
        choice = self.rng.choice(split(pattern))
        return re.sub(r"<([^<>]+)>", lambda found: self.expand(found[1]), choice)

    def money(self, amount: float) -> str:
        """An amount in the text's currency."""
        number = f"{amount:,.2f}" if self.cents else f"{max(amount, 1):,.0f}"
        if self.currency.endswith("€"):
            number = number.translate(str.maketrans(",.", ".,"))
        return self.currency.format(number)

    def expand(self, name: str) -> str:
        """The value of what stands between `<` and `>`."""
        rng = self.rng
        if found := re.fullmatch(r"(money )?(-?[\d.]+)-([\d.]+)", name):
            number = rng.uniform(float(found[2]), float(found[3]))
            if found[1]:
                return self.money(number)
            places = len(found[3].partition(".")[2])
            return f"{number:{',' if number >= 10000 else ''}.{places}f}"
        if name in self.words["lists"]:
            return rng.choice(self.words["lists"][name].split()).replace("_", " ")
        if name in self.words["patterns"]:
            return self.draw(self.words["patterns"][name])
        if name.startswith("lower "):
            plain = unicodedata.normalize("NFKD", self.expand(name.removeprefix("lower ")))
            return re.sub("[^a-z]", "", plain.lower())
        if name == "date":
            self.day += timedelta(rng.randint(1, 25))
            day = self.day.day
            ending = "th" if 10 < day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
            return self.day.strftime(self.date_format.format(d=day, th=ending))
        if name == "time":
            hour, minute = rng.randint(5, 22), rng.randrange(0, 60, 5)
            if not self.clock:
                return f"{hour:02}:{minute:02}"
            half = self.clock if hour < 12 else self.clock.replace("a", "p").replace("A", "P")
            return f"{(hour - 1) % 12 + 1}:{minute:02}{half}"
        marks = {"#": string.digits, "A": string.ascii_uppercase}
        return "".join(rng.choice(marks[mark]) for mark in name)
