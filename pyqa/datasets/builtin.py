"""The built-in data sets: SQuAD, which is downloaded, and the bundled sample."""

import sys
from pathlib import Path

from pyqa.errors import PyqaError
from pyqa.io.downloads import cache_folder

SAMPLE_PATH = Path(__file__).with_name("sample.json")

BASE_URL = "https://rajpurkar.github.io/SQuAD-explorer/dataset/"
DATASETS = {
    "squad": ("train-v1.1.json", "dev-v1.1.json"),
    "squad2": ("train-v2.0.json", "dev-v2.0.json"),
}
CHECKSUMS = {
    "train-v1.1.json": "sha256:3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
    "dev-v1.1.json": "sha256:95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
    "train-v2.0.json": "md5:62108c273c268d70893182d5cf8df740",
    "dev-v2.0.json": "md5:246adae8b7002f8679c027697b0b7cf8",
}


def fetch(name: str) -> tuple[Path, Path]:
    """Returns a data set's verified (train, dev) files, downloading them if not cached."""
    if name not in DATASETS:
        choices = " or ".join(DATASETS)
        raise PyqaError(f"there is no data set {name!r}; choose {choices}, or --train for a file")
    train, dev = DATASETS[name]
    advice = (
        f"Get {train} and {dev} from {BASE_URL} another way, "
        f"and pass them with --train {train} --dev {dev}"
    )
    return _fetch_file(train, advice), _fetch_file(dev, advice)


def _fetch_file(name: str, advice: str) -> Path:
    import pooch

    cache = pooch.create(cache_folder(), BASE_URL, registry=CHECKSUMS)
    try:
        return Path(cache.fetch(name, progressbar=sys.stderr.isatty()))
    except OSError as error:
        cause = _describe(error)
    except ValueError:
        cause = "its checksum is wrong"
    raise PyqaError(f"could not download {name} ({cause}). {advice}")


def _describe(error: OSError) -> str:
    """Summarises a failed download. Network errors have a `response` and a very long text."""
    if not hasattr(error, "response"):
        return f"{error}; PYQA_CACHE can name another cache folder"
    if error.response is None:
        return "the connection failed"
    return f"HTTP status {error.response.status_code}"
