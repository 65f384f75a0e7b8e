"""One set of questions in every format, and as people really save it."""

import csv
import gzip
import io
import json
import os
import threading

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyqa
from pyqa.datasets import reading
from pyqa.datasets.examples import Label
from pyqa.datasets.reading import read_dataset
from pyqa.errors import PyqaError
from pyqa.io import files, limits

FACTS = [
    ("a", "Who won?", '  "Zoë" won; Bo,\r\nlost.', "Zoë", 3),
    ("b", "Who lost, then?", "Bo beat Bo in 北京 🎉", "Bo", 8),
    ("7", "When?", "[1843] It was in 1843.", "1843", 17),
]
EXPECTED = [(id_, q, context, (Label(text, start),)) for id_, q, context, text, start in FACTS]
ROWS = [
    {"id": id_, "question": q, "context": c, "answers": {"text": [text], "answer_start": [start]}}
    for id_, q, c, text, start in FACTS
]
HEADER = ["id", "question", "context", "answer", "answer_start"]


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def table(rows, header=HEADER, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([header, *rows])
    return text.getvalue()


def parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def mrqa(id_, question, context, text, start):
    spans = [{"text": text.upper(), "char_spans": [[start, start + len(text) - 1]]}]
    qa = {
        "qid": id_,
        "question": question,
        "answers": [text.upper() + "s"],
        "detected_answers": spans,
    }
    return {"context": context, "qas": [qa]}


def with_cell(write):
    return table([(*fact[:3], write(*fact[3:])) for fact in FACTS], [*HEADER[:3], "answers"])


FORMS = {
    "rows.jsonl": lines(*ROWS),
    "lines-in.json": "\ufeff\r\n" + lines(*ROWS).replace("\n", "\r\n\r\n"),
    "array.json": json.dumps(ROWS),
    "indented.jsonl": json.dumps(ROWS, indent=1),
    "wrapped.json": json.dumps({"version": "1", "data": ROWS}, indent=1),
    "capitals.jsonl": lines(
        *({name.title(): value for name, value in row.items()} for row in ROWS)
    ),
    "flat.jsonl": lines(*(dict(zip(HEADER, fact, strict=True)) for fact in FACTS)),
    "mrqa.jsonl": lines({"header": {"dataset": "x"}}, *(mrqa(*fact) for fact in FACTS)),
    "rows.parquet": parquet(ROWS),
    "plain.csv": table(FACTS),
    "tabs.tsv": table(FACTS, delimiter="\t"),
    "no-name": table(FACTS, delimiter="|", lineterminator="\r"),
    "excel.CSV": "\ufeffsep=;\r\nMy questions;;\r\n;;\r\n"
    + table(
        [[*fact[:4], f"{fact[4]},0", "", ""] for fact in FACTS] + [[""] * 7] * 3,
        ["ID", " Question ", "PASSAGE", "Answer Text", "answerStart", "Notes", ""],
        delimiter=";",
    ),
    "joined.csv": table(FACTS[:1]) + table(FACTS[1:]),
    "label-studio.csv": with_cell(lambda text, at: json.dumps([{"start": at, "text": text}])),
    "datasets.csv": with_cell(
        lambda text, at: str(
            {"text": np.array([text], object), "answer_start": np.array([at], "i4")}
        )
    ),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")

    def read(name, content, **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_dataset(folder / name, **options).examples

    return read


def essence(examples):
    return [(e.id, e.question, e.context, e.labels) for e in examples]


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_examples_with_no_repair(read, name, caplog):
    content = FORMS[name] if isinstance(FORMS[name], bytes) else FORMS[name].encode()
    assert (
        essence(read(name, content))
        == EXPECTED
        == essence(read(f"{name}.gz", gzip.compress(content)))
    )
    assert not caplog.text


def test_rows_in_python_are_read_alike():
    arrays = [
        row | {"answers": {k: np.array(v) for k, v in row["answers"].items()}} for row in ROWS
    ]
    for rows in (ROWS, iter(arrays), read_dataset(ROWS).examples):
        assert essence(read_dataset(rows).examples) == EXPECTED
    for data, cause in [
        ({"train": ROWS}, "choose one"),
        ([b"x"], "row 1: .*found bytes"),
        (7, "not int"),
    ]:
        with pytest.raises(PyqaError, match=cause):
            read_dataset(data)


def test_ids_offsets_and_labels_are_optional_in_a_table(read, caplog):
    first, second = read(
        "t.csv", "question,context,answer\nWhat?,A party for art. Or art,art\nWho?,Ada,"
    )
    assert (first.id, first.labels, second.id, second.labels) == (
        "1",
        (Label("art", 12),),
        "2",
        None,
    )
    assert "1 label(s) have no offset and occur more than once" in caplog.text


@pytest.mark.parametrize("offset", ["1,200", "1.200", "1 200", "1200.0", "1,200.00", "1.2E+03"])
def test_offsets_as_spreadsheets_show_them(read, offset, caplog):
    [example] = read("t.csv", table([("Who?", "Bo " * 401, "Bo", offset)], HEADER[1:]))
    assert (example.labels[0].start, caplog.text) == (1200, "")


def test_an_empty_cell_is_unanswerable_only_where_the_file_says_so(read):
    rows = "question,context,answer,answer_start,is_impossible\nWho?,Ada,,,TRUE\nWho?,Bo,,-1,\n"
    assert [e.labels for e in read("t.csv", rows, labelled=True)] == [(), ()]
    with pytest.raises(PyqaError, match=r"line 4: it has no 'answers'.*is_impossible"):
        read("t.csv", rows + "Who?,Cy,,,\n", labelled=True)


def test_a_tsv_without_quoting_keeps_its_quotes(read):
    contexts = ['"Go," said Ada', '"Open, Ada', "Ada", 'Ada has a 12"', '"Open, Ada', "Ada"]
    rows = "question\tcontext\tanswer\n" + "".join(f"Who?\t{text}\tAda\n" for text in contexts)
    assert [e.context for e in read("t.tsv", rows)] == contexts


def test_a_stray_quote_costs_only_its_own_row(read):
    rows = 'question,context\nWho?,"Ada\n' + "Who?,Bo\n" * 5
    assert len(read("t.csv", rows, skip_invalid=True)) == 5


def test_a_whole_number_that_pandas_wrote_as_a_decimal_is_found(read):
    rows = [("When?", context, "1837.0", "") for context in ("In 1837.", "At 1837.0 m.")]
    assert [e.labels[0].text for e in read("t.csv", table(rows, HEADER[1:]))] == ["1837", "1837.0"]


def test_what_r_and_pandas_write_for_a_gap_is_no_label(read):
    context = "NASA's well-known finance: None, 2.5 or 5."
    cells = [
        ("NA", "NA"),
        ("nan", ""),
        ("-", "-"),
        ("", "-1.0"),
        ("None", ""),
        ("5", ""),
        ("['or' '5']", "[37 40]"),
    ]
    examples = read("t.csv", table([("Who?", context, *pair) for pair in cells], HEADER[1:]))
    five = Label("5", 40)
    assert [e.labels for e in examples] == [
        None,
        None,
        None,
        (),
        (Label("None", 27),),
        (five,),
        (Label("or", 37), five),
    ]


def test_mrqa_spellings_count_when_scoring(run, tmp_path):
    (tmp_path / "m.jsonl").write_text(FORMS["mrqa.jsonl"])
    (tmp_path / "p.json").write_text(json.dumps({"a": "Zoë", "b": "BOs", "7": "1843"}))
    assert json.loads(run("evaluate", "m.jsonl", "--predictions", "p.json").out)["f1"] == 100


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.jsonl", lines(*ROWS)[:-30], r"cut off after line 3, .*last id is \"7\""),
        (
            "r.jsonl",
            lines(ROWS[0], ROWS[0]),
            "line 2: question 'a': an earlier question has the same",
        ),
        ("r.jsonl", lines(ROWS[0], {"question": "Who?", "context": ""}), "line 2: 'id' is missing"),
        (
            "r.jsonl",
            lines({"id": 1, "question": "Who?"}),
            "line 1: question '1': 'context' is missing",
        ),
        (
            "r.jsonl",
            lines(ROWS[0] | {"answers": {"text": ["Zoë"], "answer_start": [1, 2]}}),
            "for each",
        ),
        ("r.jsonl", lines(ROWS[0] | {"question": "why " * 1001}), "limit is 1,000"),
        ("r.jsonl", lines(ROWS[0] | {"question": "\u200b"}), "the question is empty"),
        ("r.jsonl", lines(mrqa("a", "Who?", "Ada", "Adam", 0)), r"the span \[0, 3] is not"),
        ("r.jsonl", lines(*ROWS).encode("utf-16"), "line 1 is not UTF-8"),
        ("r.parquet", parquet(ROWS)[:-20], "cut off or damaged"),
        (
            "r.parquet",
            parquet([ROWS[0] | {"context": "Bo"}]),
            "row 1: question 'a': the answer 'Zoë'",
        ),
        ("t.csv", "question,answer\nWho?,Ada", "line 1: the header has no 'context' column"),
        ("t.csv", "question,Question,context\n", "2 fields are named 'question'"),
        ("t.csv", "question,context\nWho?,Ada, Bo\n", "line 2: there are more cells"),
        ("t.tsv", 'question\tcontext\nWho?\t"Ada\nand B', "line 2: a quoted cell is cut off"),
        ("t.csv", "question,context,answer\nWho?,Ada w", "line 2: the row has too few cells"),
        (
            "t.csv",
            "question,context,answer,start\nWho?,Ada,Ada,first",
            "'first' is not a whole number",
        ),
        ("t.csv", "question,context\nWho?,Zoë".encode("cp1252"), "line 2 is not UTF-8"),
        ("t.csv", "question,document,text\n", "'document' and 'text' could each be the context"),
        ("t.xlsx", b"PK\x03\x04", "save or unpack it as CSV"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_errors_name_the_file_record_and_cause(read, name, content, message):
    with pytest.raises(PyqaError, match=f"{name}: .*{message}"):
        read(name, content)


def test_check_lists_what_skip_invalid_drops(run, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_IDS_IN_MEMORY", 1)
    bad = [ROWS[0], ROWS[1], *(ROWS[2] | {"id": at, "context": "Bo"} for at in "xy")]
    moved = ROWS[0] | {"id": "m", "context": "Zoë"}
    (tmp_path / "r.jsonl").write_text("{oops, this is no JSON\n" + lines(*ROWS, *bad, moved))
    found = json.loads(run("check", "r.jsonl", status=1).out)
    assert [problem.count("line ") for problem in found["problems"]] == [1] * 5
    assert list(found["problem_counts"].values()) == [2, 2, 1]
    assert (found["questions"], found["moved_labels"], found["question_words"]["max"]) == (4, 1, 5)
    run("predict", "r.jsonl", status=1)
    output = run("predict", "r.jsonl", "--skip-invalid")
    assert list(json.loads(output.out)) == ["a", "b", "7", "m"]
    assert output.err.count("skipped 5 invalid") == 1


def test_predict_reads_a_pipe(run):
    os.mkfifo("pipe")
    threading.Thread(target=lambda: open("pipe", "w").write(lines(*ROWS)), daemon=True).start()  # noqa: PTH123, SIM115
    assert json.loads(run("predict", "pipe").out)["7"] == "1843"


def test_limits_refuse_before_the_work(read, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 1 << 20)
    for name, start in (("bomb.json", b"["), ("bomb.csv", b"question,context\n")):
        with pytest.raises(PyqaError, match=f"{name}: it unpacks to more than the limit"):
            read(name, gzip.compress(start + b" " * (20 << 20)), skip_invalid=True)
    monkeypatch.setattr(limits, "MOST_DOCUMENT_CHARACTERS", 20)
    with pytest.raises(PyqaError, match=r"question 'a': .*the limit is 20"):
        read_dataset(ROWS)
    with pytest.raises(PyqaError, match="the limit is 20"):
        pyqa.load().answer("Who?", ["Ada", "Bo " * 7])
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(limits.MOST_JSON_BYTES + 1)
    with pytest.raises(PyqaError, match="huge: it is larger than the limit"):
        files.read_bytes(tmp_path / "huge")


CELLS = st.text('ab 🎉,;"\r\n', max_size=12)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.sampled_from(",;\t"))
def test_any_table_that_is_quoted_properly_comes_back_whole(read, parts, separator):
    rows = [("Who" + before, f"{before}Zoë{after}", "Zoë", len(before)) for before, after in parts]
    examples = read("t.csv", table(rows, HEADER[1:], delimiter=separator))
    assert [(e.question, e.context, e.labels[0].text, e.labels[0].start) for e in examples] == rows
