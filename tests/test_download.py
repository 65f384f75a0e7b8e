import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from pyqa.datasets import builtin as download
from pyqa.errors import PyqaError


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A loopback stand-in for SQuAD's site, where each file holds its own name."""
    folder = tmp_path / "site"
    folder.mkdir()
    checksums = {}
    for name, checksum in download.CHECKSUMS.items():
        (folder / name).write_text(name)
        algorithm = checksum.split(":")[0]
        checksums[name] = f"{algorithm}:{hashlib.new(algorithm, name.encode()).hexdigest()}"
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def stop():
        server.shutdown()
        server.server_close()

    monkeypatch.setattr(download, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(download, "CHECKSUMS", checksums)
    monkeypatch.setenv("PYQA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield SimpleNamespace(folder=folder, cache=tmp_path / "cache", stop=stop)
    stop()


@pytest.mark.parametrize(("name", "version"), [("squad", "1.1"), ("squad2", "2.0")])
def test_files_are_downloaded_once(site, name, version):
    paths = download.fetch(name)
    assert [p.read_text() for p in paths] == [f"train-v{version}.json", f"dev-v{version}.json"]
    site.stop()
    assert download.fetch(name) == paths


def test_a_damaged_cached_file_is_replaced():
    download.fetch("squad")[0].write_text("damaged")
    assert download.fetch("squad")[0].read_text() == "train-v1.1.json"


def test_a_wrong_download_is_not_kept(site):
    (site.folder / "train-v1.1.json").write_text("Please log in")
    with pytest.raises(PyqaError, match="checksum is wrong"):
        download.fetch("squad")
    assert not list(site.cache.iterdir())


def test_a_refusal_gives_its_status(site):
    (site.folder / "dev-v1.1.json").unlink()
    with pytest.raises(PyqaError, match=r"dev-v1\.1\.json \(HTTP status 404"):
        download.fetch("squad")


def test_offline_the_error_says_how_to_pass_files(site):
    site.stop()
    with pytest.raises(PyqaError, match=r"connection failed.*--train train-v1\.1\.json --dev"):
        download.fetch("squad")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(PyqaError, match="choose squad or squad2"):
        download.fetch("squad3")
