"""Where downloads and teachers' labels are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    import pooch  # Takes longer than the whole of `pyqa --help`.

    return Path(os.environ.get("PYQA_CACHE") or pooch.os_cache("pyqa")).expanduser()
