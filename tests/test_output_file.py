import errno
import os
import stat

import pytest

from pyqa.errors import PyqaError
from pyqa.io.outputs import check_output, write_output


@pytest.fixture
def existing(tmp_path):
    path = tmp_path / "old.json"
    path.write_text("old")
    return path


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_refused_under_any_name(tmp_path, existing, link):
    link(existing, tmp_path / "alias.json")
    with pytest.raises(PyqaError, match="one of this command's inputs"):
        check_output(tmp_path / "alias.json", [existing])


@pytest.mark.parametrize(
    ("name", "message"), [(".", "not an ordinary file"), ("a/b.json", "folder does not exist")]
)
def test_unwritable_places_are_refused(tmp_path, name, message):
    with pytest.raises(PyqaError, match=message):
        check_output(tmp_path / name, [])


def test_replacing_keeps_links_and_permissions(tmp_path, existing):
    existing.chmod(0o600)
    (tmp_path / "link").symlink_to(existing)
    write_output(tmp_path / "link", "new")
    assert existing.read_text() == "new"
    assert stat.S_IMODE(existing.stat().st_mode) == 0o600


def test_a_failed_write_leaves_the_old_file(tmp_path, existing, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(PyqaError, match=r"old\.json: No space"):
        write_output(existing, "new")
    assert existing.read_text() == "old"
    assert list(tmp_path.iterdir()) == [existing]
