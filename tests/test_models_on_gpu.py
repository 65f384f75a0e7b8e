import pytest
import torch

import pyqa
from pyqa.nn.hardware import choose_hardware
from pyqa.nn.saving import load_model
from pyqa.nn.scoring import EagerEngine
from pyqa.reader.model_scorer import ModelScorer
from pyqa.reader.reader import Reader
from pyqa.training.config import TrainConfig
from pyqa.training.loop import train
from pyqa_kernels.ops import arguments

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def best_texts(reader, examples):
    found = reader.answer_many([(e.question, e.context) for e in examples], always_answer=True)
    return [answers[0].text for answers in found]


def agreement(texts, others):
    """Two bfloat16 forms round differently, which can turn a near tie."""
    return sum(a == b for a, b in zip(texts, others, strict=True)) / len(texts)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_pytorch_forms_that_a_gpu_uses_agree_on_the_cpu(
    model_folder, sample, precision, monkeypatch
):
    expected = best_texts(pyqa.load(model_folder, precision=precision), sample)
    model = load_model(model_folder)
    engine = EagerEngine(model, choose_hardware("cpu", precision))
    reader = Reader(ModelScorer(model.config, model.vocabulary, engine))
    monkeypatch.setattr(arguments, "choose_backend", lambda *_, **__: "reference")
    assert agreement(best_texts(reader, sample), expected) >= (
        1 if precision == "float32" else 0.97
    )


@needs_gpu
def test_a_gpu_gives_the_cpus_answers(model_folder, sample):
    on_cpu, on_gpu = (
        best_texts(pyqa.load(model_folder, device=d), sample) for d in ("cpu", "cuda")
    )
    assert agreement(on_cpu, on_gpu) >= 0.97


@needs_gpu
def test_a_gpu_fits_the_sample(sample, vectors, tmp_path):
    config = TrainConfig(epochs=20, batch_size=16, width=64, vectors=vectors, device="cuda")
    assert train(config, sample, sample, tmp_path)["f1"] > 85
