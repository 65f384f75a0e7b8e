"""Business documents made of labelled fields, in many layouts."""

from random import Random
from typing import NamedTuple

from .draft import NO_ANSWER, Draft, capital
from .values import Values, load, split

LAYOUTS = ["colon"] * 4 + ["bare", "tab", "aligned", "dots", "below", "pairs", "header", "dash"]
ADDRESSEES = {"customer", "holder", "employee", "guest"}
NOT_NOUNS = (" by", " to", " on", " from", " with", " via", " until", "ed", " often", "forward")
VAGUE_LABELS = {"From", "To", "Name", "Date", "Net", "Limit", "Company", "State", "Owner", "Cost"}


class Field(NamedTuple):
    """A field as one document has it, or would have it."""

    key: str
    value: str
    label: str
    labels: list[str]
    questions: list[str]


def draw_field(values: Values, key: str, document: str) -> Field:
    """Picks a field's value and label."""
    line = load("forms")["fields"][key].format(doc=document, Doc=capital(document))
    pattern, labels, questions = split(line, "|")
    label = values.rng.choice(split(labels))
    return Field(key, values.fresh(pattern), label, split(labels), split(questions))


def write_fields(draft: Draft, fields: list[Field], layout: str, upper: bool) -> dict[str, range]:
    """Writes a block of fields and returns the places of their values."""
    rng, spans = draft.rng, {}
    labels = [field.label.upper() if upper else field.label for field in fields]
    if layout == "header" and len(fields) > 1:
        gap = rng.choice(["\t", " | ", "   "])
        for start in range(0, len(fields), 4):
            block, heads = fields[start : start + 4], labels[start : start + 4]
            cells = [field.value.replace("\n", ", ") for field in block]
            sizes = [max(map(len, x)) * (gap != "\t") for x in zip(heads, cells, strict=True)]
            draft.add(gap.join(map(str.ljust, heads, sizes)).rstrip() + "\n")
            for field, cell, size in zip(block, cells, sizes, strict=True):
                spans[field.key] = draft.add(cell)
                draft.add("\n" if field is block[-1] else " " * (size - len(cell)) + gap)
        return spans
    width = max(map(len, labels), default=0) + rng.randint(3, 6)
    colon, gap = rng.choice(["", ":"]), rng.choice(["    ", "\t", " | ", "  "])
    for at, (field, label) in enumerate(zip(fields, labels, strict=True)):
        leads = {
            "bare": f"{label} ",
            "tab": f"{label}{colon}\t",
            "aligned": (label + colon).ljust(width),
            "dots": f"{label} ".ljust(width, ".") + " ",
            "below": f"{label}{colon}\n",
            "dash": f"{label} - ",
        }
        draft.add(leads.get(layout, f"{label}: "))
        spans[field.key] = draft.add(field.value)
        paired = layout == "pairs" and at % 2 == 0 and at + 1 < len(fields)
        draft.add(gap if paired else "\n")
    return spans


def write_items(draft: Draft, values: Values) -> None:
    """Writes line items, and asks about two of them or about one that is not there."""
    rng, wording = draft.rng, load("forms")["wording"]
    gap, headed = rng.choice(["\t", "   ", " | "]), rng.random() < 0.5
    if headed:
        draft.add(gap.join([values.draw("Item;Description"), "Qty", "Price"]) + "\n")
    items = []
    for _ in range(rng.randint(1, 4)):
        name = values.fresh("<product>")
        draft.add(capital(name) + (gap if headed else " x "))
        count = draft.add(values.draw("<1-9>"))
        draft.add(gap)
        items.append((name, count, draft.add(values.fresh("<money 3-120>"))))
        draft.add("\n")
    items.append((values.fresh("<product>"), NO_ANSWER, NO_ANSWER))
    for name, count, price in rng.sample(items, 2):
        about, span = rng.choice([("counts", count), ("prices", price), ("prices", price)])
        draft.ask(rng.choice(wording[about]).format(name), span)


def word_question(rng: Random, field: Field, present: bool) -> str | None:
    """A question about a field. A missing field gets no wording that another could answer."""
    questions = [x.lstrip("~") for x in field.questions if present or x[0] != "~"]
    if not questions:
        return None
    if rng.random() < 0.4:
        label = field.label if rng.random() < 0.6 else rng.choice(field.labels)
        if label not in VAGUE_LABELS or (present and label == field.label):
            noun = not label.endswith(NOT_NOUNS) and label not in ("From", "To")
            noun = noun and not label.endswith(("rts", "ves", "res", "nds", "ins", "ing", "ces"))
            template = rng.choice(load("forms")["wording"]["named"]) if noun else "{}"
            keep = label[1:2].isupper() or (template == "{}" and rng.random() < 0.5)
            if len(label) > 3 or label == field.label:
                return template.format(label if keep else label.lower())
    return rng.choice(questions)


def make_form(rng: Random) -> Draft:
    """A document with some of its type's fields, and about ten questions."""
    data, draft, values = load("forms"), Draft(rng), Values(rng)
    document = rng.choice([*data["documents"], "invoice", "invoice", "receipt", "order"])
    blocks: list[list[Field]] = []
    missing: list[Field] = []
    for at, group in enumerate(split(data["documents"][document])):
        if at > 2 and rng.random() < 0.15:
            continue
        fields = [draw_field(values, key, document) for key in group.split()]
        block = [field for field in fields if rng.random() < 0.66] or [rng.choice(fields)]
        missing += [field for field in fields if field not in block]
        if rng.random() < 0.25:
            rng.shuffle(block)
        blocks.append(block)
    present = [field for block in blocks for field in block]
    by_key = {field.key: field for field in present}

    spans: dict[str, range] = {}
    if letterhead := "issuer" in by_key and rng.random() < 0.7:
        name = by_key["issuer"].value
        spans["issuer"] = draft.add(name.upper() if rng.random() < 0.3 else name)
        draft.add("\n")
        if rng.random() < 0.5:
            draft.add(values.draw("<address>") + "\n")
    if rng.random() < 0.8:
        draft.add(rng.choice([document.upper(), document.title()]) + rng.choice(["\n", "\n\n"]))
    addressee = next((field for field in present if field.key in ADDRESSEES), None)
    if letterhead and addressee and rng.random() < 0.25:
        draft.add("\n")
        spans[addressee.key] = draft.add(addressee.value)
        draft.add("\n" + values.draw("<street>\n<postal>") + "\n\n")
        missing = [field for field in missing if field.key not in ("billto", "shipto")]

    blocks = [kept for block in blocks if (kept := [x for x in block if x.key not in spans])]
    if rng.random() < 0.4:
        rng.shuffle(blocks)
    layout, upper = rng.choice(LAYOUTS), rng.random() < 0.2
    pending: list[Field] = []
    for block in blocks:
        priced = document in data["wording"]["itemised"] and any(x.key == "total" for x in block)
        if priced and rng.random() < 0.7:
            spans |= write_fields(draft, pending, layout, upper)
            pending = []
            write_items(draft, values)
        pending += block
        if block is blocks[-1] or rng.random() < 0.3:
            spans |= write_fields(draft, pending, layout, upper)
            pending = []
            draft.add(rng.choice(["", "\n", "\n", "-" * 12 + "\n"]))
            if rng.random() < 0.25:
                layout = rng.choice(LAYOUTS)
    if rng.random() < 0.4:
        draft.add(values.draw(rng.choice(data["wording"]["footers"])))
    draft.text = draft.text.rstrip()

    asked = rng.sample(present, min(len(present), 7))
    asked += rng.sample(missing, min(len(missing), rng.randint(2, 3)))
    for field in rng.sample(asked, len(asked)):
        if question := word_question(rng, field, field.key in spans):
            draft.ask(question, spans.get(field.key, NO_ANSWER))
    return draft
