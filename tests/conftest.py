import io
import os
import random
import re
import signal
import string
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from serving import serving

from pyqa.cli import main
from pyqa.datasets.builtin import SAMPLE_PATH
from pyqa.datasets.reading import read_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYQA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder with squad/, predictions/ and covid-qa.json.gz."""
    if "PYQA_TEST_DATA" not in os.environ:
        pytest.skip("PYQA_TEST_DATA does not name the folder of real data")
    return Path(os.environ["PYQA_TEST_DATA"])


@pytest.fixture(scope="session")
def sample():
    return read_dataset(SAMPLE_PATH).examples


@pytest.fixture(scope="session")
def vectors(tmp_path_factory, sample):
    words = sorted({word for e in sample for word in re.findall(r"\w+", e.context.lower())})
    uniform = random.Random(0).uniform
    lines = (" ".join([word, *(f"{uniform(-1, 1):.3f}" for _ in range(16))]) for word in words)
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory, sample):
    """A Hugging Face question-answering checkpoint with random weights."""
    import torch
    from transformers import BertConfig, BertForQuestionAnswering, BertTokenizer

    words = sorted({word for e in sample for word in re.findall(r"\w+|\S", e.context.lower())})
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    pieces = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *words])
    sizes = {"hidden_size": 32, "intermediate_size": 64, "max_position_embeddings": 128}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2}
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    BertForQuestionAnswering(BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    BertTokenizer({piece: at for at, piece in enumerate(pieces)}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session", params=["fast", "accurate", "coattention", "dcn"])
def model_folder(request, tmp_path_factory, sample, vectors, tiny_bert):
    """A small model of each of these architectures, fitted to the bundled sample."""
    from pyqa.training.config import TrainConfig
    from pyqa.training.loop import train

    settings = {"epochs": 25, "batch_size": 16, "width": 48, "dropout": 0, "learning_rate": 0.03}
    settings["device"] = "cpu"
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "accurate":
        settings |= {"word_table": str(tiny_bert), "encoder_layers": 2, "tuned_layers": 1}
    else:
        settings["vectors"] = vectors
    train(TrainConfig(arch=request.param, **settings), sample, sample, folder)
    return folder


@pytest.fixture(scope="session")
def small_model(tmp_path_factory, sample, vectors):
    """Quick to train, for tests that need a folder but not good answers."""
    from pyqa.training.config import TrainConfig
    from pyqa.training.loop import train

    folder = tmp_path_factory.mktemp("small")
    settings = {"arch": "mix", "epochs": 2, "batch_size": 16, "width": 16, "device": "cpu"}
    train(TrainConfig(vectors=vectors, **settings), sample, sample, folder)
    return folder


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command in this process and in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b"", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output

    return run


@pytest.fixture(scope="session")
def server():
    with serving() as server:
        yield server


@pytest.fixture(autouse=True)
def heeding_ctrl_c():
    """A shell's background job starts with it ignored."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)
