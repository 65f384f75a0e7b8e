import pytest
import torch

import pyqa

TEXT = (
    "🎉 The engine was designed by Charles Babbage in 1837. Ada Lovelace wrote its first program."
)
WHO, WHEN, OTHER = "Who designed the engine?", "When was it designed?", "What do pandas eat?"
EXAMPLE = {"question": WHO, "context": TEXT}


@pytest.fixture(scope="module")
def qa():
    return pyqa.pipeline("question-answering", device=-1)


def test_one_question_gives_one_dict_however_it_is_given(qa):
    result = qa(question=WHO, context=TEXT)
    assert list(result) == ["score", "start", "end", "answer"]
    assert [type(value) for value in result.values()] == [float, int, int, str]
    assert TEXT[result["start"] : result["end"]] == result["answer"] == "Charles Babbage"
    others = qa(EXAMPLE), qa([EXAMPLE]), qa(WHO, TEXT), qa(question=[WHO], context=[TEXT])
    assert all(other == result for other in others)
    assert qa(EXAMPLE, align_to_words=False, batch_size=8, doc_stride=None) == result


def test_many_questions_give_a_list_and_a_generator_an_iterator(qa):
    examples = [EXAMPLE, {"question": WHEN, "context": TEXT, "id": 7}]
    results = qa(examples)
    assert [result["answer"] for result in results] == ["Charles Babbage", "1837"]
    assert qa(*examples) == qa(question=[WHO, WHEN], context=TEXT) == results
    assert qa(question=[WHO, WHEN], context=[TEXT, TEXT]) == results
    assert next(qa(example for example in examples)) == results[0]
    assert qa([]) == []
    assert qa(torch.utils.data.Subset(examples, [0, 1])) == results
    stream = iter(examples)
    assert next(qa(stream, batch_size=1)) == results[0]
    assert next(stream) == examples[1]


def test_top_k_gives_lists_best_first(qa):
    for results in qa([EXAMPLE, EXAMPLE], top_k=3):
        assert len({result["answer"] for result in results}) == 3
        assert results == sorted(results, key=lambda result: -result["score"])
    assert isinstance(qa(WHO, "Babbage", top_k=3), dict)


def test_no_answer_is_the_empty_text_and_only_on_request(qa):
    assert qa(OTHER, TEXT)["answer"]
    nothing = {"score": pytest.approx(1, abs=0.3), "start": 0, "end": 0, "answer": ""}
    assert qa(OTHER, TEXT, handle_impossible_answer=True) == nothing
    assert qa(WHO, " ") == nothing
    results = qa(EXAMPLE, handle_impossible_answer=True, top_k=999)
    texts, scores = ([result[key] for result in results] for key in ("answer", "score"))
    assert texts.index("") > 0
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) <= 1 + 1e-5


def test_a_threshold_moves_abstaining_either_way(qa):
    assert qa(EXAMPLE, threshold=1)["answer"] == ""
    assert qa(OTHER, TEXT, threshold=0, handle_impossible_answer=True)["answer"]
    strict = pyqa.pipeline(model=pyqa.load("fast", threshold=1))
    assert strict(EXAMPLE, handle_impossible_answer=True)["answer"] == ""


def test_lengths_take_effect_and_a_call_overrides_the_pipeline(qa):
    short = pyqa.pipeline(max_answer_len=1, device=torch.device("cpu"))
    assert " " not in short(EXAMPLE)["answer"]
    assert short(EXAMPLE, max_answer_len=15)["answer"] == "Charles Babbage"
    assert qa(WHO + " When?", TEXT, max_question_len=5) == qa(EXAMPLE)
    text = "It rained all day. " * 50 + TEXT
    for options in ({"max_seq_len": 40}, {"max_seq_len": 40, "doc_stride": 20}):
        assert qa(WHO, text, **options)["start"] == text.index("Charles")
        assert qa(WHO, text, **options)["score"] != qa(WHO, text)["score"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda qa: qa(question=WHO), "question= and context="),
        (lambda qa: qa(WHO), "a dict with the keys"),
        (lambda qa: qa([EXAMPLE, {"question": WHO}]), "question 1: .*keys"),
        (lambda qa: qa(question=[WHO] * 3, context=[TEXT] * 2), "3 question.* 2 context"),
        (lambda qa: qa({"question": WHO, "context": None}), "must be text"),
        (lambda qa: qa("", TEXT), "empty"),
        (lambda qa: qa(EXAMPLE, top_k=0), "top_k"),
        (lambda qa: qa(EXAMPLE, topp_k=2), "no option 'topp_k'"),
        (lambda qa: qa(EXAMPLE, max_seq_len=100, doc_stride=150), "overlap"),
        (lambda _: pyqa.pipeline("summarization"), "only task"),
        (lambda _: pyqa.pipeline(device=99), "cuda:99"),
        (lambda _: pyqa.pipeline(tokenizer="other"), "own tokenizer"),
    ],
)
def test_bad_calls_are_refused(qa, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(qa)


def test_data_sets_and_their_slices_give_lists():
    row = {"question": "Who won?", "context": "Bo lost, and Ada won."}
    qa = pyqa.pipeline(model=pyqa.load())
    assert qa(torch.utils.data.Subset([row], [0])) == [qa(row)]
    assert [x["answer"] for x in qa({name: [x, x] for name, x in row.items()})] == ["Ada"] * 2


def test_a_name_may_come_with_its_own_tokenizer(tiny_bert):
    from transformers import AutoTokenizer

    qa = pyqa.pipeline(model=str(tiny_bert), tokenizer=AutoTokenizer.from_pretrained(tiny_bert))
    assert qa(question="Who?", context="Ada")["answer"] == "Ada"
