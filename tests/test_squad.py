import gc
import gzip
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyqa.datasets.builtin import SAMPLE_PATH
from pyqa.datasets.examples import Example, Label
from pyqa.datasets.reading import read_dataset
from pyqa.errors import PyqaError

CONTEXT = "Hi.\r\nZoë won."
RECORD = {"id": 7, "question": "Who won?", "answers": [{"text": "Zoë", "answer_start": 5}]}


def squad(*records):
    return {"data": [{"title": "Race", "paragraphs": [{"context": CONTEXT, "qas": [*records]}]}]}


TEXT = json.dumps(squad(RECORD), ensure_ascii=False)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("squad") / "data.json"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return read_dataset(path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_reads_a_file(read, encoding, pack):
    dataset = read(pack(TEXT.encode(encoding)))
    assert dataset.examples == [Example("7", "Who won?", CONTEXT, (Label("Zoë", 5),), "Race")]
    assert not dataset.is_squad2


@pytest.mark.parametrize(
    ("fields", "labels"),
    [
        ({}, None),
        ({"answers": None}, None),
        ({"answers": [], "is_impossible": False}, None),
        ({"answers": []}, ()),
        ({"is_impossible": True}, ()),
        ({"answers": [{"text": "", "answer_start": -1}], "is_impossible": True}, ()),
    ],
)
def test_unlabelled_differs_from_unanswerable(read, fields, labels):
    dataset = read(squad({"id": "a", "question": "Who?", **fields}))
    assert dataset.examples[0].labels == labels
    assert dataset.is_squad2 == (labels == ())


def test_the_version_field_selects_squad2(read):
    assert read(squad(RECORD) | {"version": "v2.0"}).is_squad2


def test_moved_labels_are_counted(read, caplog):
    answers = [{"text": "Zoë", "answer_start": 4}, {"text": "Zoë"}, *RECORD["answers"]]
    assert read(squad(RECORD | {"answers": answers})).examples[0].labels == (Label("Zoë", 5),) * 3
    assert "moved 1 label" in caplog.text


def test_whole_numbers_may_have_a_point(read):
    record = RECORD | {"id": 7.0, "answers": [{"text": "Zoë", "answer_start": 5.0}]}
    assert read(squad(record)) == read(squad(RECORD))


def test_untitled_articles_are_told_apart(read):
    def paragraph(context, id_):
        return {"context": context, "qas": [{"id": id_, "question": "Who?"}]}

    articles = [[paragraph("A", 1), paragraph("B", 2)], [paragraph("C", 3)]]
    first, second, third = read({"data": [{"paragraphs": p} for p in articles]}).examples
    assert first.article == second.article != third.article


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            squad(RECORD | {"answers": [{"text": "Bo"}]}),
            "article 1: paragraph 1: question '7': the answer 'Bo' does not occur",
        ),
        (squad(RECORD, RECORD | {"id": "7"}), "question '7': an earlier question has the same id"),
        (squad(RECORD, {"question": "Who?"}), "question 2: 'id' is missing"),
        (squad(RECORD | {"id": True}), "'id' must be a string or an integer, not true or false"),
        (squad(RECORD | {"question": " "}), "the question is empty"),
        (squad(RECORD | {"question": "Who\ud83c?"}), "lone surrogate"),
        (
            squad(RECORD | {"answers": [["Zoë"]]}),
            "'text' must be a string or an integer, not a list",
        ),
        (squad(RECORD | {"answers": [{"text": ""}]}), "text is empty"),
        (squad(RECORD | {"is_impossible": True}), "'is_impossible' is true, but"),
        (squad(), "holds no questions"),
        ([[]], "record 1: expected an object"),
        (b"", "holds no questions"),
        (b"{id}", "not valid JSON at line 1, column 2"),
        (b"{\n}\n{}", "more follows at line 3"),
        (b"[" * 100_000, "nested too deeply"),
        (TEXT.encode()[:-2], "the JSON is cut off"),
        (TEXT.encode("cp1252"), "line 1 is not UTF-8"),
        (gzip.compress(TEXT.encode())[:-12], "the gzip file is cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_file_place_and_cause(read, content, message):
    with pytest.raises(PyqaError, match=rf"data\.json: .*{message}"):
        read(content)
    assert gc.isenabled()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PyqaError, match=r"absent\.json: No such file"):
        read_dataset(tmp_path / "absent.json")


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("Zoë w", max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "id"]), inner),
    max_leaves=4,
)


@given(st.data(), JSON_VALUES)
def test_any_value_anywhere_gives_true_labels_or_a_clear_error(read, data, value):
    content = json.loads(TEXT)
    article = content["data"][0]
    paragraph = article["paragraphs"][0]
    record = paragraph["qas"][0]
    target = data.draw(st.sampled_from([content, article, paragraph, record, *record["answers"]]))
    target[data.draw(st.sampled_from(list(target)))] = value
    with suppress(PyqaError):
        (example,) = read(content).examples
        for label in example.labels or ():
            assert example.context[label.start : label.end] == label.text != ""


def test_the_sample_needs_no_repair(caplog):
    examples = read_dataset(SAMPLE_PATH).examples
    assert len(examples) >= 150
    assert all(example.labels for example in examples)
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "questions", "moved"),
    [("squad/train-v1.1", 87_599, 0), ("squad/dev-v2.0", 11_873, 0), ("covid-qa", 1380, 234)],
)
def test_real_files(real_data, caplog, name, questions, moved):
    examples = read_dataset(real_data / f"{name}.json.gz").examples
    assert len(examples) == questions
    assert all(e.context[a.start : a.end] == a.text for e in examples for a in e.labels)
    assert f"moved {moved} " in caplog.text if moved else not caplog.text
