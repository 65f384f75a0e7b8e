"""Opening a Hugging Face model for extractive question answering."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyqa.errors import PyqaError, needing_extra
from pyqa.io.downloads import model_file
from pyqa.nn.hardware import Hardware, choose_hardware, torch_settings
from pyqa.nn.huggingface.scorer import HuggingFaceScorer


@torch_settings()
def open_transformer(name: str, hardware: Hardware) -> HuggingFaceScorer:
    model_file(name, "config.json", "The bundled readers are 'fast' and 'accurate'.")
    with needing_extra("transformers", f"{name} is a Hugging Face model, which"):
        import transformers

        from pyqa.nn.huggingface.ops import use_int8_linears, use_native_attention
    try:
        with _quiet(transformers.logging):
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model, report = transformers.AutoModelForQuestionAnswering.from_pretrained(
                name, dtype=hardware.dtype, trust_remote_code=False, output_loading_info=True
            )
    except Exception as error:  # Each model class and file format raises its own kinds.
        cause = str(error).strip().partition("\n")[0]
        raise PyqaError(f"{name}: transformers cannot open it ({cause})") from error
    if missing := sorted(report["missing_keys"]):  # transformers would initialise them at random.
        raise PyqaError(f"{name}: not trained for question answering, as it has no {missing[0]}")
    _check_tokenizer(tokenizer, name)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers makes up an empty one.
        raise PyqaError(f"{name}: its tokenizer's files are missing")
    if hardware.device.type == "cpu":
        use_native_attention(model)
    if hardware.int8:
        use_int8_linears(model)
    return HuggingFaceScorer(model.to(hardware.device).eval(), tokenizer, hardware)


def adopt_transformer(model: Any, tokenizer: Any, device: str | None) -> HuggingFaceScorer:
    """Wraps a model that the caller has already loaded, keeping its layers and precision."""
    if not type(model).__name__.endswith("ForQuestionAnswering"):
        raise PyqaError(f"{type(model).__name__} is not a model for extractive question answering")
    _check_tokenizer(tokenizer, type(model).__name__)
    hardware = choose_hardware(device or str(model.device))
    return HuggingFaceScorer(model.to(hardware.device).eval(), tokenizer, hardware)


def _check_tokenizer(tokenizer: Any, name: str) -> None:
    if not getattr(tokenizer, "is_fast", False):
        raise PyqaError(f"{name}: it needs a tokenizer object that gives character offsets")


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    if shows_bars and not sys.stderr.isatty():
        logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()
