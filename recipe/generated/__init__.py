"""Seeded generators of training questions about forms, tables, contrasts and scraps."""

from collections.abc import Iterator
from random import Random

from written import Row, make_row

from .contrasts import make_contrast
from .forms import make_form
from .scraps import make_scrap
from .tables import make_table

MAKERS = {
    "forms": ("form", make_form),
    "tables": ("table", make_table),
    "contrasts": ("sentence", make_contrast),
    "scraps": ("sentence", make_scrap),
}


def generate(kind: str, texts: int, seed: int) -> Iterator[Row]:
    """The questions on `texts` texts of a kind in `MAKERS`. The same seed gives the same rows."""
    row_kind, make = MAKERS[kind]
    for count in range(1, texts + 1):
        title = f"{kind}-{seed}-{count}"
        draft = make(Random(title))
        for number, (question, span) in enumerate(draft.questions.items(), start=1):
            yield make_row(title, number, row_kind, question, draft.text, span)
