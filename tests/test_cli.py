import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import pyqa
from pyqa.datasets.builtin import SAMPLE_PATH
from pyqa.datasets.reading import read_dataset

EXAMPLES = read_dataset(SAMPLE_PATH).examples
TINY = ["--width", "16", "--epochs", "1", "--device", "cpu"]


def python(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, *map(str, arguments)], **options)


@pytest.fixture
def gold(tmp_path):
    path = tmp_path / "gold.json"
    path.write_text(json.dumps({example.id: example.labels[0].text for example in EXAMPLES}))
    return path


@pytest.fixture(scope="module")
def trained(tmp_path_factory, vectors):
    folder = tmp_path_factory.mktemp("trained") / "model"
    data = ["--train", SAMPLE_PATH, "--dev", SAMPLE_PATH, "--vectors", vectors]
    result = python("-m", "pyqa.train", *data, *TINY, "--precision", "float32", "--out", folder)
    assert result.returncode == 0 and "leaked" not in result.stderr, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def model(trained):
    return ["--model", trained["model"], "--device", "cpu"]


def write_questions(name, *questions):
    qas = [{"id": number, "question": text} for number, text in enumerate(questions)]
    Path(name).write_text(json.dumps({"data": [{"paragraphs": [{"context": "", "qas": qas}]}]}))
    return name


def test_training_without_data_uses_the_sample_and_a_fresh_folder(run, vectors):
    Path("runs/fast").mkdir(parents=True)
    output = run("train", "--vectors", vectors, *TINY)
    assert Path(json.loads(output.out)["model"]) == Path("runs/fast-2")
    assert Path("runs/fast-2/metrics.jsonl").exists()
    assert "Holding out" in output.err
    assert "--data squad" in output.err


def test_training_without_arguments_fine_tunes_the_default_reader(run):
    output = run("train")
    result = json.loads(output.out)
    assert min(result["f1"], result["before"]["f1"]) > 60
    assert "Before fine-tuning" in output.err
    assert run("ask", "Who won?", "--context", "Ada won.", "--model", result["model"]).out


def test_ask_needs_no_model_and_highlights_the_answer_in_its_sentence(run, monkeypatch):
    Path("a.txt").write_text("Bread is baked in ovens.")
    Path("b.txt").write_text("It is old.\nThe engine was designed\nby Charles Babbage. It is big.")
    command = "ask", "Who designed the engine?", "a.txt", "b.txt"
    heading, sentence = run(*command).out.splitlines()
    assert re.fullmatch(r"Charles Babbage  \(score [01]\.\d{3}, b\.txt:3\)", heading)
    assert sentence == "  The engine was designed by [[Charles Babbage]]."
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "by \x1b[1m\x1b[7mCharles Babbage\x1b[0m." in run(*command).out


def test_training_keeps_an_existing_model(run, trained, vectors):
    output = run("train", "--vectors", vectors, "--out", trained["model"], status=1)
    assert trained["model"] in output.err


@pytest.mark.parametrize("out", ["out.json", "out.jsonl"])
def test_saved_predictions_score_as_the_model_does(run, model, out):
    assert run("predict", SAMPLE_PATH, *model, "--out", out).out == ""
    direct = json.loads(run("evaluate", SAMPLE_PATH, *model).out)
    saved = json.loads(run("evaluate", SAMPLE_PATH, "--predictions", out).out)
    assert saved == {name: direct[name] for name in ("exact_match", "f1")}


def test_the_threshold_moves_every_command(run):
    Path("a.csv").write_text("question,context,answer\nWho won?,Bo lost. Ada won.,Ada\n")
    for threshold, is_answered in ((0, True), (1, False)):
        given = "--model", "fast", "--threshold", threshold
        assert ("Ada" in run("ask", "Who won?", "--context", "Ada won.", *given).out) == is_answered
        assert ("Ada" in run("predict", "a.csv", *given).out) == is_answered
        scores = json.loads(run("evaluate", "a.csv", *given).out)
        assert scores["f1"] == 100 * is_answered == 100 - scores["wrongly_abstained"]
        assert scores["always_answer_f1"] == scores["best_f1"] == 100
        run("report", "a.csv", *given)
        assert f"abstains on {100 - 100 * is_answered}.0%" in Path("report.html").read_text()
    result = json.loads(run("train", "--epochs", 0.2, "--threshold", 1, "--out", "run").out)
    assert pyqa.load("run").threshold == 1 and result["before"]["wrongly_abstained"] == 100


def test_predicted_offsets_slice_the_context(run, model):
    run("predict", SAMPLE_PATH, *model, "--out", "out.jsonl")
    rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
    for example, row in zip(EXAMPLES, rows, strict=True):
        assert row["id"] == example.id
        assert example.context[row["start"] : row["end"]] == row["text"] != ""
        assert 0 <= row["score"] <= 1


def test_predict_takes_unlabelled_questions(run, model):
    assert json.loads(run("predict", write_questions("q.json", "Who?"), *model).out) == {"0": ""}


def test_a_refused_question_is_named(run, model):
    file = write_questions("q.json", "Who?", "why " * 50_000)
    assert "paragraph 1: question '1': " in run("predict", file, *model, status=1).err


def test_ask_gives_the_file_line_and_offsets(run, model):
    text = "\r\n🎉\r\nAda won.\r\nBo lost."
    Path("empty.txt").touch()
    Path("race.txt").write_bytes(text.encode())
    options = ["--top-k", 3, "--always-answer", "--json"]
    rows = json.loads(run("ask", "Who won?", "empty.txt", "race.txt", *model, *options).out)
    assert len(rows) == 3
    for row in rows:
        assert text[row["start"] : row["end"]] == row["text"]
        assert (row["file"], row["line"]) == ("race.txt", 1 + text.count("\n", 0, row["start"]))


@pytest.mark.parametrize("command", ["ask", "predict", "evaluate"])
def test_precision_reaches_the_reader(run, command):
    given = ["Who?", "--context", "Ada."] if command == "ask" else [SAMPLE_PATH]
    assert "no precision 'int3'" in run(command, *given, "--precision", "int3", status=1).err


def test_ask_reads_standard_input_like_context(run, model):
    command = ["ask", "Who won?", *model, "--always-answer"]
    shown = run(*command, stdin=b"Ada").out
    assert re.fullmatch(r"Ada  \(score \d\.\d{3}, line 1\)\n  \[\[Ada]]\n", shown)
    assert run(*command, "--context", "Ada").out == shown


def test_ask_takes_a_dash_for_standard_input_and_text_for_no_file(run):
    assert "[[Ada]]" in python("-m", "pyqa", "ask", "Who won?", "-", input="Ada won.").stdout
    assert "use --context" in run("ask", "Who won?", "Ada won. " * 100, status=1).err


def test_check_says_when_it_finds_no_labels(run):
    Path("t.csv").write_text("question,context,anwser\nWho?,Ada won.,Ada\n")
    assert "suits only predict" in run("check", "t.csv").err


def test_the_version(run):
    assert re.fullmatch(r"pyqa \d+\.\d+\.\d+\n", run("--version").out)


def test_ask_says_when_there_is_no_answer(run, model):
    assert run("ask", "Who won?", *model, "--context", " ").out == "(no answer)\n"
    assert run("ask", "Who won?", *model, "--context", " ", "--json").out == "[]\n"


def test_ask_shows_markup_and_escapes_as_text(run, monkeypatch):
    answer = SimpleNamespace(text="[b]Ada\x1b[2J\r\nwon", start=0, end=15, score=1, document=0)
    reader = SimpleNamespace(answer=lambda *_, **__: [answer])
    monkeypatch.setattr("pyqa.load", lambda *_, **__: reader)
    output = run("ask", "Who?", "--model", "m", "--context", answer.text)
    shown = "[b]Ada\\x1b[2J won"
    assert output.out == f"{shown}  (score 1.000, line 1)\n  [[{shown}]]\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate gold.json --predictions gold.json", "gold.json: line 1: 'question' is missing"),
        ("evaluate q.json --model m", "question '0': it has no 'answers'"),
        ("evaluate q.json --model m --predictions gold.json", "not both"),
        ("evaluate \x1b[2J.json --model m", r"\x1b[2J.json: No such file"),
        ("predict q.json --out ./q.json", "one of this command's inputs"),
        ("predict q.json --model . --out gold.json", "one of this command's inputs"),
        ("predict q.json --out absent/out.json", "folder does not exist"),
        ("ask Who? latin.txt --model m", "latin.txt: line 2 is not UTF-8"),
        ("ask Who\udcff --context Ada --model m", "the question: line 1 is not UTF-8"),
        ("ask Who? q.json --context Ada --model m", "not both"),
        ("predict q.json --out answers.CSV", "written as .json or .jsonl"),
        ("train --encoder-layers 2", "--arch accurate"),
        ("train --data mine.csv", "--train for a file"),
        ("train --lr 0", "--learning-rate 0.0: "),
        ("train --dev q.json", "--dev needs --train"),
        ("train --train q.json", "question '0': it has no 'answers'"),
        ("train --batch-size 0", "--batch-size 0: "),
        ("train --init fast --width 8", "--width cannot go with --init"),
        ("ask Who? --context Ada --model ./absent", "./absent: no such model folder"),
        ("train --arch slow", "--arch slow: "),
    ],
    ids=ascii,
)
def test_bad_input_gives_one_line(run, gold, command, message):
    write_questions("q.json", "Who?")
    Path("latin.txt").write_bytes("Hi.\nZoë won.".encode("latin-1"))
    output = run(*command.split(), status=1)
    assert output.out == ""
    assert message in output.err
    assert output.err.count("\n") == 1


def test_ctrl_c_gives_one_line(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("pyqa.cli.evaluate.read_dataset", interrupt)
    assert run("evaluate", "dev.json", "--model", "m", status=130).err == "interrupted\n"


def test_a_closed_pipe_ends_quietly(gold):
    reading, writing = os.pipe()
    os.close(reading)
    result = python("-m", "pyqa", "evaluate", SAMPLE_PATH, "--predictions", gold, stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, "")


def test_scoring_predictions_imports_nothing_heavy(gold):
    result = python("-Ximporttime", "-m", "pyqa", "evaluate", SAMPLE_PATH, "--predictions", gold)
    assert json.loads(result.stdout) == {"exact_match": 100, "f1": 100}
    assert not re.findall(r"\| +(torch|numpy|pooch)$", result.stderr, re.MULTILINE)
