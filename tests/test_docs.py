"""The manual's examples run, its flags exist, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import typer.main

from pyqa.cli import app
from pyqa.datasets.reading import read_dataset
from pyqa.training.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    names = {}
    for block in blocks(page, "python"):
        exec(block.replace("http://127.0.0.1:8000", server.url), names)
    assert len(names) > 2


def test_example_files_are_read(tmp_path):
    for language in ("json", "csv"):
        (tmp_path / language).write_text(blocks(ROOT / "docs/data.md", language)[0])
        assert read_dataset(tmp_path / language).examples[0].labels[0].text == "Ada"
    (tmp_path / "toml").write_text(blocks(ROOT / "docs/training.md", "toml")[0])
    assert Settings.gather({}, tmp_path / "toml").config().arch == "bidaf"


@each_page
def test_commands_have_the_flags_that_are_shown(page):
    commands = typer.main.get_command(app).commands
    for name, rest in re.findall(r"pyqa[ .](\w+) (.*)", "".join(blocks(page, "sh"))):
        known = {
            flag for option in commands[name].params for flag in option.opts + option.secondary_opts
        }
        assert {word for word in shlex.split(rest, comments=True) if word.startswith("--")} <= known


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
