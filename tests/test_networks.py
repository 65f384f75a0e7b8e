"""Every architecture and switch, with random weights, against plain forms of its equations."""

import numpy as np
import pytest
import torch

import pyqa
from pyqa.datasets.reading import read_dataset
from pyqa.nn.classic import sampled_gradient
from pyqa.nn.classic.dcn import HighwayMaxout
from pyqa.nn.classic.impatient import CARRY_GAIN, JOIN_GAIN
from pyqa.nn.hardware import on
from pyqa.nn.saving import load_model, save_model
from pyqa.nn.word_table import table_from_vectors
from pyqa.text.corpus import Corpus
from pyqa.training.config import TrainConfig
from pyqa.training.loop import train
from pyqa.training.objective import span_loss
from pyqa.training.starting_model import new_model

CLASSICS = ["attentive", "impatient", "mix", "coattention", "dcn", "bidaf"]
DESIGNS = [
    *({"arch": arch} for arch in ["linear", *CLASSICS]),
    {"arch": "fast", "encoders": "separate", "char_filters": 6},
    {"arch": "attentive", "positional_head": True, "encoders": "shared"},
    {"arch": "impatient", "positional_head": True},
    {"arch": "coattention", "attention": False},
    {"arch": "coattention", "sentinels": False, "encoders": "separate"},
    {"arch": "dcn", "iterations": 1, "pool": 4},
    {"arch": "bidaf", "product_term": False, "char_filters": 0},
]
QUESTIONS = ["Who won the long race in Oslo?", "When?", "Who lost to Ada?"]
PASSAGES = [
    "Ada won the race in Oslo in 1843, and Bo lost it. " * 3,
    "Bo",
    "It rained, then 北京 won.",
]
each_design = pytest.mark.parametrize(
    "design", DESIGNS, ids=lambda d: "-".join(map(str, d.values()))
)


@pytest.fixture
def make(vectors):
    def make(**design):
        torch.manual_seed(0)
        model = new_model(TrainConfig(width=12, dropout=0, **design), table_from_vectors(vectors))
        with torch.no_grad():  # Larger weights make each term matter.
            for parameter in model.parameters():
                parameter += 0.3 * torch.randn_like(parameter)
        return model

    return make


def inputs(model, rows):
    corpus = Corpus(QUESTIONS, PASSAGES)
    texts = corpus.questions.take(np.array(rows)), corpus.passages.take(np.array(rows))
    batch, words = (
        on(torch.device("cpu"), x) for x in model.batcher(corpus).batch_with_words(*texts)
    )
    return batch, model.embed(words)


def logits_of(model, rows):
    return model.network(*inputs(model, rows))


def encoded(model):
    """P [n, .] and Q [m, .] for the first question."""
    batch, words = inputs(model, [0])
    return [x[0] for x in model.network.encode(batch, *model.network.texts(batch, words))]


def run(lstm, x):
    return lstm(x[None], [len(x)])[0]


def affine(layer, x):
    return torch.nn.functional.linear(x, layer.weight, layer.bias)


def assert_gives(model, start, end):
    logits = logits_of(model, [0])
    torch.testing.assert_close([logits.start[0], logits.end[0]], [start, end], atol=1e-3, rtol=1e-3)


@each_design
def test_padding_changes_no_logit_or_attention(make, design):
    model = make(**design)
    together = logits_of(model, [0, 1, 2])
    for row in range(3):
        alone = logits_of(model, [row])
        n = alone.start.shape[1]
        assert together.start[row, n:].isneginf().all() and together.end[row, n:].isneginf().all()
        found = [together.start[row, :n], together.end[row, :n], together.no_answer[row]]
        torch.testing.assert_close(found, [x[0] for x in alone[:3]], atol=1e-3, rtol=1e-3)
        if alone.attention:
            scores = alone.attention()[0]
            found = together.attention()[row, : len(scores), : scores.shape[1]]
            torch.testing.assert_close(found, scores, atol=1e-3, rtol=1e-3)


@each_design
def test_every_weight_gets_a_finite_gradient(make, design):
    model = make(**design)
    loss = span_loss(logits_of(model, [0, 1, 2]), torch.tensor([[0, 1], [0, 0], [-1, -1]]))
    assert all(x.isfinite().all() for x in torch.autograd.grad(loss, list(model.parameters())))


@each_design
def test_the_design_is_saved_with_the_model(make, design, tmp_path):
    save_model(model := make(**design), tmp_path)
    loaded = load_model(tmp_path)
    assert loaded.config == model.config
    assert torch.equal(logits_of(loaded, [0, 2]).end, logits_of(model, [0, 2]).end)
    qa = pyqa.pipeline(model=tmp_path)
    assert qa(question="Who?", context="Ada won. " * 200, max_seq_len=600)["answer"]


def test_linear(make):
    model = make(arch="linear")
    p, q = encoded(model)
    assert_gives(model, *((p @ q.T) @ w[: len(q)] for w in model.network.decoder[:2]))


def test_attentive_and_its_positional_head(make):
    model = make(arch="attentive")
    p, q = encoded(model)
    query = torch.cat([q[-1, :12], q[0, 12:]])
    assert_gives(model, *(p @ w @ query for w in model.network.bilinear.weight.split(24)[:2]))

    model = make(arch="attentive", positional_head=True)
    p, q = encoded(model)
    a = (p @ model.network.bilinear.weight[:24] @ torch.cat([q[-1, :12], q[0, 12:]])).softmax(0)
    n = len(p)
    assert_gives(model, *(w.weight[:n, :n] @ a + w.bias[:n] for w in model.network.head.layers))


def test_impatient(make):
    model = make(arch="impatient")
    net, (p, q), r = model.network, encoded(model), torch.zeros(24)
    for word in q:
        hidden = affine(net.from_passage, p) + net.from_memory(r) + affine(net.from_word, word)
        r = p.T @ (hidden.tanh() @ net.score[0]).softmax(0) + (CARRY_GAIN * net.carry(r)).tanh()
    query = (JOIN_GAIN * net.join(torch.cat([r, q[-1, :12], q[0, 12:]]))).tanh()
    assert_gives(model, *(p @ w @ query for w in net.bilinear.weight.split(24)[:2]))


def test_mix(make):
    model = make(arch="mix")
    net, (p, q) = model.network, encoded(model)
    q = affine(net.question_projection, q).tanh()
    mixed = affine(net.mix, torch.cat([(p @ q.T).softmax(1) @ q, p], dim=1))
    assert_gives(
        model, mixed @ net.start_pointers[0], run(net.end_lstm, mixed) @ net.end_pointer[0]
    )


def coattention_encoding(model):
    net = model.network
    p, q = (torch.cat([x, row[None]]) for x, row in zip(encoded(model), net.sentinels, strict=True))
    q = affine(net.question_projection, q).tanh()
    of_question = (p @ q.T).softmax(0).T @ p
    of_passage = (p @ q.T).softmax(1) @ torch.cat([q, of_question], dim=1)
    return run(net.fusion, torch.cat([p, of_passage], dim=1)[:-1])


def test_coattention(make):
    model = make(arch="coattention")
    net, u = model.network, coattention_encoding(model)
    assert_gives(model, u @ net.start_pointers[0], run(net.end_lstm, u) @ net.end_pointer[0])


def highway_maxout(net, u, state):
    def largest(x):
        return x.view(len(u), net.pool, -1).amax(1)

    a = largest(affine(net.from_word, u) + net.from_summary(net.summary(state).tanh()))
    b = largest(affine(net.second, a))
    return largest(affine(net.third, torch.cat([a, b], dim=1)))[:, 0]


def test_dcn(make):
    model = make(arch="dcn")
    net, u, s, e, state = model.network, coattention_encoding(model), 0, 0, None
    for _ in range(4):
        state = net.cell(torch.cat([u[s], u[e]]), state)
        start = highway_maxout(net.start, u, torch.cat([state[0], u[s], u[e]]))
        end = highway_maxout(net.end, u, torch.cat([state[0], u[start.argmax()], u[e]]))
        if (s, e) == (start.argmax(), end.argmax()):
            break
        s, e = start.argmax(), end.argmax()
    assert_gives(model, start, end)
    assert len(logits_of(model, [0]).earlier) == 3


@pytest.mark.parametrize("product_term", [True, False])
def test_bidaf(make, product_term):
    model = make(arch="bidaf", product_term=product_term)
    net, (h, q) = model.network, encoded(model)
    w = net.similarity.flatten()
    s = torch.tensor([[(w @ torch.cat([a, b, a * b * product_term])).item() for b in q] for a in h])
    v, summary = s.softmax(1) @ q, s.amax(1).softmax(0) @ h
    g = torch.cat([h, v, h * v, h * summary], dim=1)
    m = run(net.second_lstm, run(net.first_lstm, g))
    start = g @ net.from_g[0] + m @ net.start_pointers[0]
    assert_gives(model, start, g @ net.from_g[1] + run(net.end_lstm, m) @ net.end_pointer[0])


def test_priority_sampling_is_unbiased_and_keeps_what_is_large():
    torch.manual_seed(0)
    values = torch.cat([torch.tensor([-1000.0, 0.0]), torch.randn(20)])
    positions, weights = sampled_gradient.priority_sample(values.expand(20_000, -1), 6)
    samples = torch.zeros(20_000, 22).scatter(1, positions, weights)
    torch.testing.assert_close(samples.mean(0), values, atol=0.08, rtol=0)
    assert (samples[:, :2] == values[:2]).all()


def test_the_sampled_gradient_is_exact_when_few_words_have_one():
    torch.manual_seed(0)
    net, n = HighwayMaxout(4, pool=3), torch.tensor([40, 40])
    u, state = torch.randn(2, 40, 8, requires_grad=True), torch.randn(2, 20, requires_grad=True)
    gradient = torch.randn(2, 40) * (torch.arange(40) % 5 == 0)
    sampled = net.guess(u, net.from_word(u, n).detach(), [state], n)
    plain = torch.stack([highway_maxout(net, *row) for row in zip(u, state, strict=True)])
    given = [u, state, *net.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(x, given, gradient) for x in (sampled, plain)))


@pytest.fixture(scope="module")
def two_hundred(real_data):
    return read_dataset(real_data / "squad/train-v1.1.json.gz").examples[:200]


@pytest.mark.parametrize("arch", CLASSICS)
def test_fits_two_hundred_squad_questions(arch, two_hundred, vectors, tmp_path):
    settings = {"epochs": 16, "batch_size": 16, "width": 48, "dropout": 0, "negatives": 0}
    config = TrainConfig(arch=arch, vectors=vectors, learning_rate=0.03, keep_last=True, **settings)
    train(config, two_hundred, two_hundred[:5], tmp_path)
    assert pyqa.evaluate(two_hundred, tmp_path)["f1"] > 95
