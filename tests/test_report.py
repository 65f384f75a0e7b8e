import base64
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyqa
from pyqa.datasets.builtin import SAMPLE_PATH
from pyqa.datasets.examples import Example, Label
from pyqa.errors import PyqaError
from pyqa.evaluation.calibration import calibration_bins, calibration_error
from pyqa.evaluation.report.excerpt import excerpt
from pyqa.evaluation.report.outcomes import Outcome, answer_kind, question_word
from pyqa.reader.inspection import inspect

HOSTILE = "<script>alert(1)</script> $\\frac{$ \x01 北京 🎉 {{ 7 * 7 }} Ada won in 1843."


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_whole_and_users_text_stays_text(run, small_model, tmp_path):
    answers = [{"text": "<script>", "answer_start": 0}]
    paragraphs = [
        {"context": HOSTILE, "qas": [{"id": "<b>", "question": HOSTILE, "answers": answers}]},
        {"context": "", "qas": [{"id": 7, "question": "Who?", "answers": []}]},
    ]
    (tmp_path / "odd.json").write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    run(
        "report",
        "odd.json",
        "--model",
        small_model,
        "--model",
        "fast",
        "--example",
        "<b>",
        "--example",
        7,
    )
    page = Page((tmp_path / "report.html").read_text())
    assert "script" not in page.tags and HOSTILE in page.text
    pictures = [link for link in page.links if not link.startswith("#")]
    assert len(pictures) == 6
    for picture in pictures:
        ElementTree.fromstring(base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,")))
    assert "inputs" in run("report", "odd.json", "--out", "odd.json", status=1).err


def test_its_figures_are_those_of_evaluate(small_model, sample):
    report = pyqa.report(SAMPLE_PATH, small_model)
    f1 = pyqa.evaluate(SAMPLE_PATH, small_model)["f1"]
    for axes in report.scores().axes:
        counts = [
            int(re.search(r"\((\d+)\)", text.get_text())[1]) for text in axes.get_yticklabels()
        ]
        assert np.average(axes.containers[1].datavalues, weights=counts) == pytest.approx(f1)
    assert [sum(axes.containers[0].datavalues) for axes in report.lengths().axes] == [
        len(sample)
    ] * 4
    assert len(report.curves().axes[1].lines[0].get_xdata()) == 2
    assert pyqa.report(SAMPLE_PATH).curves() is None
    with pytest.raises(PyqaError, match="no question has the id 'x'"):
        report.attention("x")


# Attention weights come in the reader's precision, and bfloat16 rounds each by up to 2**-8 of it.
@pytest.mark.parametrize(("precision", "rounding"), [("float32", 1e-5), ("bfloat16", 2**-8)])
def test_inspects_the_window_that_holds_the_answer(precision, rounding):
    reader = pyqa.load(precision=precision)
    context = "It rained all day. " * 300 + "Charles Babbage designed it."
    answer = reader.answer("Who designed it?", context)[0]
    seen = inspect(reader, "Who designed it?", context, answer.start)
    first, last = np.unravel_index(seen.span_probabilities.argmax(), seen.span_probabilities.shape)
    assert (seen.starts[first], seen.ends[last]) == (answer.start, answer.end)
    [(_, weights)] = seen.attention
    np.testing.assert_allclose(weights.sum(1), [1] * 4, rtol=rounding)


@given(st.lists(st.integers(0, 2000), min_size=4, max_size=4, unique=True))
def test_an_excerpt_marks_exactly_both_spans(bounds):
    context = "".join(map(chr, range(0x4E00, 0x4E00 + 2000)))
    (a, b), (c, d) = sorted(bounds[:2]), sorted(bounds[2:])
    example = Example("1", "Who?", context, (Label(context[a:b], a),), "")
    parts = excerpt(Outcome(example, pyqa.Answer(context[c:d], c, d, 1.0), None, 0))
    assert "".join(part.text for part in parts if part.is_gold) == context[a:b]
    assert "".join(part.text for part in parts if part.is_predicted) == context[c:d]


def test_kinds_of_answers_and_questions():
    kinds = {
        "date": ["1843", "February 7, 2016", "the 19th century", "1960s"],
        "number": ["four", "$1500", "12,000", "3.5 million", "24–10"],
        "name": ["Ada", "the Bank of England", "Super Bowl 50", "Levi's Stadium"],
        "other": ["it rained", "…", "it was one of the best that they had"],
    }
    assert {kind: set(map(answer_kind, texts)) for kind, texts in kinds.items()} == {
        k: {k} for k in kinds
    }
    questions = ["To WHOM?", "How much?", "How far?", "In which year?", "Name the whole."]
    assert list(map(question_word, questions)) == ["who", "how many", "how", "which", "other"]


def test_the_calibration_error_weighs_bins_by_their_answers():
    bins = calibration_bins([(1.0, True), (0.9, False), (0.95, True), (0.1, False)])
    assert calibration_error(bins) == pytest.approx((3 * (0.95 - 2 / 3) + 0.1) / 4)
