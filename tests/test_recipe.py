"""The questions that the bundled readers learn from."""

import importlib
from pathlib import Path

import pytest

from pyqa.datasets.reading import read_dataset

RECIPE = Path(__file__).parents[1] / "recipe"


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(RECIPE)
    return importlib.import_module


def test_the_written_questions_are_sound_and_hold_no_test_text(module, real_data):
    rows = module("build").written_rows(["*.txt"])
    assert len(read_dataset(rows, labelled=True).examples) >= 50_000
    dev = read_dataset(real_data / "everyday/dev.jsonl.gz").examples
    assert not {row["context"] for row in rows} & {example.context for example in dev}


def test_a_written_answer_is_found_as_whole_words_or_where_it_is_marked(module):
    find, text = module("written").find_answer, "Seat 14, row 4\ngate 4"
    assert [find(text, x).start for x in ("4", "gate [[4]]", "4\\ngate")] == [13, 20, 13]
    with pytest.raises(ValueError, match="whole words"):
        find(text, "eat")


@pytest.mark.parametrize("kind", ["forms", "tables", "contrasts", "scraps"])
def test_generated_questions_repeat_for_a_seed_and_need_no_repair(module, kind):
    rows, again = (list(module("generated").generate(kind, 100, seed=1)) for _ in range(2))
    assert rows == again
    examples = read_dataset(rows, labelled=True).examples
    starts = [[label.start for label in example.labels] for example in examples]
    assert starts == [row["answers"]["answer_start"] for row in rows]
    assert 0.15 < starts.count([]) / len(starts) < (0.9 if kind == "scraps" else 0.45)
