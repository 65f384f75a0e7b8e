import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyqa.datasets.placing import place_label, place_retyped_label


@pytest.mark.parametrize(
    ("context", "text", "start", "span"),
    [
        ("🎉🎉 The party is in Oslo.", "Oslo", 21, (19, 23)),
        ("Hi.\r\nBye.\r\nAda won.", "Ada", 9, (11, 14)),
        ("  Ada won.", "Ada", 2, (2, 5)),
        ("Bo and Ada won.", " Ada ", 6, (7, 10)),
        ("Ada won.", " Ada", 0, (0, 3)),
        ("会议在北京举行。", "北京", 3, (3, 5)),
        ("Ada beat Ada", "Ada", None, (0, 3)),
        ("Ada beat Ada", "Ada", -3, (0, 3)),
        ("Ada beat Ada", "Ada", 10**30, (9, 12)),
    ],
)
def test_labels_move_to_their_text(context, text, start, span):
    label = place_label(context, text, start)
    assert (label.start, label.end) == span
    assert context[label.start : label.end] == label.text


@given(st.text("ab \r", max_size=30), st.text("ab", min_size=1, max_size=3), st.integers(-5, 40))
def test_the_nearest_occurrence_wins(context, text, start):
    occurrences = [i for i in range(len(context)) if context.startswith(text, i)]
    label = place_label(context, text, start)
    nearest = min(occurrences, key=lambda i: abs(i - start), default=None)
    assert (label and label.start) == nearest


@pytest.mark.parametrize(
    "count",
    [
        lambda text: len(text.encode("utf-16-le")) // 2,
        lambda text: len(text.replace("\r\n", "\n")),
        lambda text: len(text.replace("\r\n", "\n").encode("utf-16-le")) // 2,
        lambda text: len(text.encode()),
    ],
    ids=["UTF-16", "no carriage returns", "both", "bytes"],
)
def test_an_offset_in_other_units_finds_its_own_occurrence(count):
    before = "🎉" * 31 + "\r\n" * 20 + "Oslo, not "
    context = before + "Oslo, or Oslo or even Oslo, Oslo and Oslo."
    assert place_label(context, "Oslo", count(before)).start == len(before)


@pytest.mark.parametrize("written", ["Zoe\u0308's  hat", "Zoë’s\xa0hat", "Zoë's\r\nhat"])
def test_a_retyped_label_takes_the_contexts_spelling(written):
    label = place_retyped_label(f"It is {written}.", "Zoë's hat", 6)
    assert (label.text, label.start) == (written, 6)
    assert place_retyped_label(f"It is {written}.", "zoë's hat", 6) is None
