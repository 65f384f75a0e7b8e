"""Hugging Face models behind the reader, and a BERT's layers inside `accurate`."""

import math
import shutil
import sys

import pytest
import safetensors.numpy
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import pre_tokenizers

import pyqa
from pyqa.errors import PyqaError
from pyqa.nn.hardware import on
from pyqa.nn.saving import as_arrays, load_model
from pyqa.reader.reader import Reader
from pyqa.reader.scorer import Limits
from pyqa.store.bundle import TABLE, packed
from pyqa.text.corpus import Corpus
from pyqa.training.config import TrainConfig
from pyqa.training.loop import train
from pyqa.training.starting_model import new_model, word_table

QUESTION, CONTEXT = "who built the bridge", "the old bridge was built in stone by the town"


@pytest.fixture(scope="module")
def tiny_roberta(tmp_path_factory):
    """Its tokens are bytes, and a few that cross pyqa's words."""
    merges = [("Ġ", "a"), (")", ",")]
    pieces = [
        "<s>",
        "<pad>",
        "</s>",
        "<unk>",
        "<mask>",
        *sorted(pre_tokenizers.ByteLevel.alphabet()),
    ]
    vocabulary = {piece: at for at, piece in enumerate([*pieces, *map("".join, merges)])}
    sizes = {"hidden_size": 32, "intermediate_size": 64, "max_position_embeddings": 130}
    config = transformers.RobertaConfig(
        vocab_size=len(vocabulary), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    folder = tmp_path_factory.mktemp("roberta")
    torch.manual_seed(0)
    transformers.RobertaForQuestionAnswering(config).save_pretrained(folder)
    transformers.RobertaTokenizer(vocabulary, merges).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module", params=["tiny_bert", "tiny_roberta"])
def reader(request):
    return pyqa.load(request.getfixturevalue(request.param), device="cpu", precision="float32")


def test_a_spans_odds_are_those_of_the_checkpoints_own_logits(tiny_bert):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_bert)
    context = " ".join(word for word in CONTEXT.split()[1:] if word in tokenizer.vocab)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(tiny_bert)
    with torch.no_grad():
        output = model(**tokenizer(QUESTION, context, return_tensors="pt"))
    start, end, words = output.start_logits[0], output.end_logits[0], len(context.split())
    odds = (start[-1 - words : -1, None] + end[-1 - words : -1] - start[0] - end[0]).exp()
    reader = pyqa.load(tiny_bert, device="cpu", precision="float32")
    # The longer pair gives the first some padding.
    ranking = next(reader.rank([(QUESTION, context), (QUESTION, context * 3)]))
    spans = zip(*ranking.search.more(0, 999, taken=[]), strict=True)
    log_odds = next(x for first, last, x in spans if (first, last) == (0, len(context)))
    score = math.exp(log_odds - ranking.log_normaliser)
    assert score == pytest.approx(float(odds[0, -1] / (1 + odds.sum())), rel=1e-5)


@settings(max_examples=40)
@given(
    st.lists(st.text("ab ),\n\x00\u0301🎉北\ud800", max_size=60) | st.just("a" * 300), max_size=3),
    st.sampled_from([Limits(), Limits(12, 0, 4), Limits(24, 5, 2, 1)]),
)
def test_answers_are_distinct_runs_of_whole_words_in_the_context(reader, documents, limits):
    answers = Reader(reader.scorer, limits).answer(QUESTION, documents, 30, always_answer=True)
    assert len({a.text for a in answers}) == len(answers)
    assert sum(a.score for a in answers) <= 1 + 1e-5
    assert answers or not any("a" in document for document in documents)
    for answer in answers:
        words = Corpus([], [documents[answer.document]])
        assert answer.start in words.starts and answer.end in words.ends
        assert documents[answer.document][answer.start : answer.end] == answer.text


def test_every_word_of_a_long_text_can_be_an_answer(reader):
    words = [a + b for a in "abcdefghij" for b in "klmnopqrst"]
    short = Reader(reader.scorer, Limits(window=40, overlap=4, answer=1))
    assert {a.text for a in short.answer("who", " ".join(words), 999, True)} == set(words)


def test_white_space_and_special_tokens_in_the_text_are_only_text(reader):
    def scores(text):
        return [answer.score for answer in reader.answer(QUESTION, text, 3, True)]

    assert scores(CONTEXT) == scores("\n " + CONTEXT.replace(" ", "\r\n\t"))
    tokens = reader.scorer.tokenizer.encode("a [SEP] </s>", add_special_tokens=False).tokens
    assert not {"[SEP]", "</s>"} & set(tokens)


def test_reads_as_long_a_row_as_it_claims_to_and_refuses_more(reader):
    assert reader.scorer.longest_row == 128
    assert reader.answer("a " * 100, "a " * 5000, always_answer=True)
    with pytest.raises(PyqaError, match=r"300 tokens.*the limit is 1[01]"):
        reader.answer("a " * 300, "Ada")
    with pytest.raises(PyqaError, match="to 128 tokens"):
        Reader(reader.scorer, Limits(window=129)).answer("Who?", "Ada")


def test_the_pipeline_takes_loaded_objects(tiny_bert):
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(tiny_bert)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_bert)
    result = pyqa.pipeline(model=model, tokenizer=tokenizer, framework="pt")(QUESTION, CONTEXT)
    by_name = pyqa.pipeline(model=str(tiny_bert), precision="float32")(QUESTION, CONTEXT)
    assert result == by_name | {"score": pytest.approx(by_name["score"], rel=1e-5)}
    with pytest.raises(PyqaError, match="needs a tokenizer"):
        pyqa.pipeline(model=model)


def test_int8_stays_near_float(tiny_bert):
    exact, rounded = (
        pyqa.load(tiny_bert, precision=precision).answer(QUESTION, CONTEXT, always_answer=True)[0]
        for precision in ("float32", "int8")
    )
    assert rounded.score == pytest.approx(exact.score, rel=0.05)


def test_a_checkpoint_that_cannot_answer_is_refused(tiny_bert, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny_bert, tmp_path / "copy")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(PyqaError, match="tokenizer"):
        pyqa.load(folder)
    transformers.AutoModel.from_pretrained(tiny_bert).save_pretrained(folder)
    with pytest.raises(PyqaError, match="not trained for question answering"):
        pyqa.load(folder)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(PyqaError, match=r"pip install '\.\[transformers]'"):
        pyqa.load(tiny_bert)


def test_our_bert_computes_what_transformers_does(tiny_bert):
    config = TrainConfig(arch="accurate", word_table=str(tiny_bert), encoder_layers=2)
    model = new_model(config, word_table(config))
    corpus = Corpus(["who", "who"], [CONTEXT, "xyz the"])
    batch = model.batcher(corpus).batch(corpus.questions, corpus.passages)
    tokens = transformers.AutoTokenizer.from_pretrained(tiny_bert)("xyz the", return_tensors="pt")
    theirs = transformers.AutoModel.from_pretrained(tiny_bert)(**tokens).last_hidden_state[0]
    expected = torch.stack([theirs[1:4].mean(0), theirs[4]])
    ours = model.network.bert(on(torch.device("cpu"), batch.passage_pieces))[1, :2]
    # Our embeddings are kept in float16.
    torch.testing.assert_close(ours, expected, atol=0.001, rtol=0)


def test_a_compact_folder_of_format_1_takes_the_rest_from_its_unchanged_source(
    tiny_bert, sample, tmp_path
):
    source, whole, compact = (tmp_path / name for name in ("source", "whole", "compact"))
    shutil.copytree(tiny_bert, source)
    layers = {"encoder_layers": 2, "tuned_layers": 1, "word_table": str(source)}
    train(TrainConfig(arch="accurate", epochs=1, width=16, **layers), sample, sample[:9], whole)
    shutil.copytree(whole, compact)
    expected = load_model(whole).state_dict()
    small = packed(as_arrays(expected))
    kept = {k: x for k, x in small.items() if ".bert." not in k or ".layers.1." in k}
    safetensors.numpy.save_file(kept, compact / "model.safetensors")
    # Int8 moves a weight by up to 1/254 of the largest in its row, which is below 1.
    torch.testing.assert_close(load_model(compact).state_dict(), expected, atol=1 / 254, rtol=0)

    with (source / "model.safetensors").open("ab") as file:
        file.write(b" ")
    with pytest.raises(PyqaError, match="not the weights that the reader was trained with"):
        load_model(compact)
    shutil.rmtree(source)
    small[TABLE] = expected[TABLE].numpy()  # Format 2 needs no source.
    safetensors.numpy.save_file(small, compact / "model.safetensors")
    weights = load_model(compact).state_dict()
    # Embeddings come from the word table, whose step is a twelfth of their mean size of 0.16.
    pieces = [found.pop("network.bert.pieces") for found in (weights, expected)]
    torch.testing.assert_close(*pieces, atol=0.0075, rtol=0)
    torch.testing.assert_close(weights, expected, atol=1 / 254, rtol=0)
    assert pyqa.load(whole).answer(QUESTION, CONTEXT, always_answer=True)
