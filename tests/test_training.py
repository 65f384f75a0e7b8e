import copy
import dataclasses
import json
import shutil
import string
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

import pyqa
from pyqa.errors import PyqaError
from pyqa.nn.layers import Logits
from pyqa.training import loop, selection
from pyqa.training.config import TrainConfig
from pyqa.training.objective import self_critical_loss, span_f1
from pyqa.training.optimiser import Optimiser
from pyqa_kernels import native

OTHER_SCORES = {"exact_match": 0, "best_f1": 0, "best_threshold": 0}


@pytest.fixture
def train(sample, vectors, tmp_path):
    def run(name="model", examples=sample, dev=sample[:20], **settings):
        source = {} if "word_table" in settings else {"vectors": vectors}
        tiny = {"epochs": 1, "width": 16, "batch_size": 16, "device": "cpu"}
        scores = loop.train(TrainConfig(**tiny | source | settings), examples, dev, tmp_path / name)
        return tmp_path / name, scores

    return run


@pytest.fixture
def encoder_folder(tmp_path):
    """What the hub holds for a tiny BERT whose pieces are single letters."""
    letters = string.ascii_lowercase + string.digits
    pieces = ["[UNK]", *letters, *(f"##{letter}" for letter in letters)]
    tokenizer = Tokenizer(models.WordPiece(dict(zip(pieces, range(99), strict=False))))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.enable_truncation(8)
    folder = tmp_path / "encoder"
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    weights = {"embeddings.word_embeddings.weight": torch.randn(len(pieces), 12)}
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("arch", ["fast", "coattention"])
def test_the_seed_decides_the_weights(train, arch):
    def weights(name, seed):
        folder, _ = train(name, arch=arch, seed=seed, dropout=0.1)
        return (folder / "model.safetensors").read_bytes()

    assert weights("a", 1) == weights("b", 1) != weights("c", 2)


def test_keeps_the_best_epoch_and_logs_them_all(train, sample, monkeypatch):
    scores, saved = iter([10.0, 30.0, 20.0]), []
    monkeypatch.setattr(selection, "validate", lambda *_: OTHER_SCORES | {"f1": next(scores)})
    monkeypatch.setattr(loop, "save_model", lambda *arguments: saved.append(arguments))
    folder, best = train(epochs=2.5, negatives=0, dev=sample)
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert [(row["step"], row["f1"]) for row in rows if "f1" in row] == [
        (10, 10),
        (20, 30),
        (25, 20),
    ]
    assert (best["epoch"], saved[-1] == saved[1] != saved[0]) == (2, True)


def test_keep_last_passes_over_a_better_epoch(train, sample, monkeypatch):
    scores = iter([30.0, 20.0])
    monkeypatch.setattr(selection, "validate", lambda *_: OTHER_SCORES | {"f1": next(scores)})
    assert train(epochs=1.1, negatives=0, keep_last=True, dev=sample)[1]["epoch"] == 2


def test_a_saved_model_needs_nothing_from_its_word_table(train, encoder_folder):
    folder, _ = train(word_table=str(encoder_folder))
    shutil.rmtree(encoder_folder)
    reader = pyqa.load(folder)
    assert reader.scorer.format.vocabulary.rows(["Abcdefghijk", "\x00", "\ud800"])[1].tolist() == [
        11,
        0,
        1,
    ]
    assert reader.answer("Who won?", "Ada \x00 \ud800 won.", always_answer=True)


def test_learns_to_say_that_there_is_no_answer(train, sample):
    others = sample[80:] + sample[:80]
    unanswerable = [
        dataclasses.replace(example, id=f"no-{example.id}", context=other.context, labels=())
        for example, other in zip(sample, others, strict=True)
    ]
    both = sample + unanswerable
    reader = pyqa.load(train(examples=both, dev=both, epochs=6, width=32)[0])
    answered = [bool(a) for a in reader.answer_many((e.question, e.context) for e in both)]
    assert sum(answered[:160]) > 140
    assert sum(answered[160:]) < 20


@pytest.mark.parametrize("arch", ["fast", "coattention"])
def test_runs_on_the_native_ops(train, arch, monkeypatch):
    used, cpu_op = set(), native.cpu_op
    monkeypatch.setattr(native, "cpu_op", lambda name: used.add(name) or cpu_op(name))
    train(arch=arch)
    passes = {f"{op}_{way}" for op in ("lstm", "coattention") for way in ("forward", "backward")}
    assert used >= passes | {"best_spans"}


def test_refuses_bad_data_before_making_the_folder(train, sample, tmp_path):
    with pytest.raises(PyqaError, match="no training question has an answer"):
        train(examples=[dataclasses.replace(example, labels=()) for example in sample])
    with pytest.raises(PyqaError, match=f"{sample[0].id}.*limit"):
        pyqa.fit(sample, [dataclasses.replace(sample[0], question="why " * 2000)])
    with pytest.raises(PyqaError, match=r"no tokenizer\.json"):
        train(word_table=str(tmp_path))
    with pytest.raises(PyqaError, match="has 0 encoder layers"):
        train(tuned_layers=1)
    with pytest.raises(PyqaError, match="use --teacher"):
        loop.train(TrainConfig(init="owner/name"), sample, sample, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_the_optimiser_steps_like_torchs_muon_and_adamw():
    torch.manual_seed(0)
    ours = torch.nn.Linear(12, 30)
    stock, before, x = copy.deepcopy(ours), copy.deepcopy(ours), torch.randn(40, 12)
    optimiser = Optimiser(
        ours, TrainConfig(learning_rate=0.01), total_steps=10, dtype=torch.float32
    )
    muon = torch.optim.Muon([stock.weight], weight_decay=0.03, momentum=0.92)
    adam = torch.optim.AdamW([stock.bias], betas=(0.9, 0.98), weight_decay=0)
    for rate in (0.005, 0.01, 0.01, 0.01, 0.01 * 0.6 / 0.7):
        ours(x).square().sum().backward()
        optimiser.step()
        stock.zero_grad()
        stock(x).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(stock.parameters(), 2.0)
        muon.param_groups[0]["lr"], adam.param_groups[0]["lr"] = rate, 0.3 * rate
        muon.step()
        adam.step()
    torch.testing.assert_close(ours.bias, stock.bias, atol=1e-4, rtol=0)
    assert (ours.weight - stock.weight).norm() < 0.05 * (stock.weight - before.weight).norm()


def weights_of(folder):
    return safetensors.torch.load_file(folder / "model.safetensors")


def test_l2_shrinks_the_weights(train):
    def size(name, l2):
        return sum(
            x.square().sum()
            for key, x in weights_of(train(name, l2=l2)[0]).items()
            if "weight" in key
        )

    assert size("penalised", 1.0) < 0.9 * size("free", 0)


def test_tuned_vectors_change_only_where_words_were_seen(train):
    frozen = weights_of(train("frozen")[0])["words.table"]
    changed = (weights_of(train("tuned", tune_vectors=True)[0])["words.table"] != frozen).any(1)
    assert 100 < changed.sum() < len(changed) - 3000


@pytest.mark.parametrize(
    ("schedule", "share"),
    [("linear", 5 / 7), ("cosine", 0.5), ("exponential", 0.05**0.5), ("constant", 1)],
)
def test_the_rate_half_way_through(schedule, share):
    layer = torch.nn.Linear(1, 1)
    optimiser = Optimiser(layer, TrainConfig(schedule=schedule, learning_rate=1), 20, torch.float32)
    for _ in range(11):
        layer(torch.ones(1)).backward()
        optimiser.step()
    assert optimiser.adam.param_groups[0]["lr"] == pytest.approx(0.3 * share)


def test_the_reward_is_f1_between_bags_of_words():
    text, counted = torch.tensor([[1, 2, 0, 1, 2, 3]] * 4), torch.tensor([0.0, 1, 1, 1])
    spans = torch.tensor([[0, 2], [4, 5], [5, 0], [0, 0]])
    answers = torch.tensor([[3, 4], [3, 4], [3, 4], [-1, -1]])
    assert span_f1(spans, answers, text, counted).tolist() == [1, 0.5, 0, 0]


def test_the_policy_gradient_alone_finds_the_answer():
    torch.manual_seed(0)
    scores, rows = torch.zeros(2, 6, requires_grad=True), 64
    zeros, answers = torch.zeros(rows, dtype=torch.long), torch.tensor([[2, 3]] * rows)
    batch = SimpleNamespace(
        passages=torch.arange(6)[None], passage_of=zeros, context_lengths=zeros + 6
    )
    words, descent = SimpleNamespace(shapes=torch.zeros(6, 6)), torch.optim.SGD([scores], lr=2)
    for _ in range(60):
        descent.zero_grad()
        logits = Logits(*scores[:, None].expand(2, rows, 6), zeros)
        self_critical_loss(logits, answers, batch, words).backward()
        descent.step()
    assert scores.argmax(1).tolist() == [2, 3]


def test_the_mixed_objective_trains_another_model(train):
    plain, mixed = (
        weights_of(train(name, objective=name)[0]) for name in ("cross-entropy", "mixed")
    )
    assert not torch.equal(plain["network.pool_query"], mixed["network.pool_query"])
