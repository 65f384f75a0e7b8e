import json

import pytest

from pyqa.datasets.builtin import SAMPLE_PATH
from pyqa.errors import PyqaError
from pyqa.training.settings import Settings


def test_flags_override_the_file_which_overrides_the_recipe(run, vectors, tmp_path):
    lines = [
        'arch = "bidaf"',
        "Product-Term = false",
        "width = 6",
        "epochs = 9",
        "keep_last = true",
    ]
    (tmp_path / "mine.toml").write_text("\r\n".join(lines), encoding="utf-8-sig")
    given = ["--train", SAMPLE_PATH, "--vectors", vectors, "--config", "mine.toml", "--epochs", 0.2]
    run("train", *given, "--out", "model")
    settings, config = (
        json.loads((tmp_path / "model" / name).read_text())
        for name in ("training.json", "config.json")
    )
    assert (settings["epochs"], settings["keep_last"]) == (0.2, True)
    assert (config["width"], config["product_term"], config["char_filters"]) == (6, False, 100)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epochs = ", r"mine\.toml: not valid TOML"),
        ("epoch = 2", r"mine\.toml: there is no setting 'epoch'; did you mean epochs"),
        ("width = 7", r"mine\.toml: width = 7: .*multiple of 2"),
        ("arch = [1]", r"mine\.toml: arch = \[1\]"),
        ("[train]\nepochs = 2", r"mine\.toml: \[train\] is a table"),
        ("batch-size = 2\nbatch_size = 3", "set twice"),
        ("pool = 4", "pool is for dcn, not for fast"),
        ('init = "fast"\nencoders = "separate"', "--encoders cannot go with --init"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(PyqaError, match=cause):
        Settings.gather({}, tmp_path / "mine.toml").config()
