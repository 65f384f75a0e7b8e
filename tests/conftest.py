import os
import random
import re
from pathlib import Path

import pytest
from hypothesis import settings

from pyqa.data.download import SAMPLE_PATH
from pyqa.data.squad import read_squad

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder with squad/, predictions/ and covid-qa.json.gz."""
    if "PYQA_TEST_DATA" not in os.environ:
        pytest.skip("PYQA_TEST_DATA does not name the folder of real data")
    return Path(os.environ["PYQA_TEST_DATA"])


@pytest.fixture(scope="session")
def sample():
    return read_squad(SAMPLE_PATH).examples


@pytest.fixture(scope="session")
def vectors(tmp_path_factory, sample):
    words = sorted({word for e in sample for word in re.findall(r"\w+", e.context.lower())})
    uniform = random.Random(0).uniform
    lines = (" ".join([word, *(f"{uniform(-1, 1):.3f}" for _ in range(16))]) for word in words)
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="session", params=["fast", "coattention"])
def model_folder(request, tmp_path_factory, sample, vectors):
    """A small model of each architecture, fitted to the bundled sample."""
    from pyqa.training.config import TrainConfig
    from pyqa.training.loop import train

    settings = {"epochs": 25, "batch_size": 16, "width": 48, "dropout": 0, "learning_rate": 0.03}
    settings["device"] = "cpu"
    folder = tmp_path_factory.mktemp(request.param)
    train(TrainConfig(arch=request.param, vectors=vectors, **settings), sample, sample, folder)
    return folder
