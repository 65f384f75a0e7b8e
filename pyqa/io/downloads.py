"""pyqa's cache folder, and pretrained models' files from the Hugging Face hub."""

import os
from pathlib import Path

from pyqa.errors import PyqaError


def cache_folder() -> Path:
    """Returns the folder for downloaded data sets and teacher logits."""
    import pooch  # Takes longer than the whole of `pyqa --help`.

    return Path(os.environ.get("PYQA_CACHE") or pooch.os_cache("pyqa")).expanduser()


def model_file(name: str, file: str, advice: str = "", revision: str | None = None) -> Path:
    """Returns the path of a model's file, from a local folder or the Hugging Face hub.

    A file that is already in the hub's cache is used without a network request.
    """
    if Path(name).is_dir():
        if not Path(name, file).is_file():
            raise PyqaError(f"{name}: the folder has no {file}")
        return Path(name, file)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, file, revision=revision)
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(name, file, revision=revision)
        )
    except Exception as error:  # The hub's client and its HTTP library share no base class.
        raise PyqaError(
            f"{name}: not a folder, and its {file} could not be fetched from the Hugging Face hub"
            f" ({type(error).__name__}). {advice}".strip()
        ) from error
