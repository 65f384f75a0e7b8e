"""Loads a reader from model names or folders. Running a recorded plan needs no PyTorch."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from pyqa.errors import PyqaError, needing_torch
from pyqa.reader.ensemble import Ensemble
from pyqa.reader.model_scorer import ModelScorer
from pyqa.reader.plan_engine import PlanEngine
from pyqa.reader.reader import Reader
from pyqa.reader.resources import choose_precision, thread_count
from pyqa.reader.scorer import Scorer
from pyqa.reader.skimming import Skimming
from pyqa.store.folder import PLAN, SavedModel, mismatch, read_model
from pyqa.store.names import (
    BUNDLED,
    DEFAULT_MODEL,
    QUICK_MODEL,
    ModelName,
    ModelNames,
    each_name,
    local_folder,
    own_folder,
)


def load_reader(
    model: ModelNames,
    device: str | None = None,
    precision: str | None = None,
    threshold: float | None = None,
    threads: int | None = None,
) -> Reader:
    # Refuse bad options before any model is read.
    choose_precision(precision)
    thread_count(threads)
    names = each_name(model)
    distinct = [name for at, name in enumerate(names) if name not in names[:at]]
    members = [_scorer(name, device or "cpu", precision, len(distinct) == 1) for name in distinct]
    scorer = (
        members[0] if len(members) == 1 else Ensemble(members, list(map(names.count, distinct)))
    )
    return Reader(scorer, threshold=threshold, threads=threads)


def pipeline_reader(
    model: Any, tokenizer: Any, device: Any, precision: str | None, threads: int | None
) -> Reader:
    """Builds a reader from the arguments of a transformers pipeline."""
    if isinstance(device, int):
        device = "cpu" if device < 0 else f"cuda:{device}"
    device = device and str(device)
    if isinstance(model, Reader):
        return model.replace(threads=threads) if threads else model
    if (torch := sys.modules.get("torch")) and isinstance(model, torch.nn.Module):
        from pyqa.nn.huggingface.loading import adopt_transformer

        return Reader(adopt_transformer(model, tokenizer, device), threads=threads)
    if tokenizer is not None and str(getattr(tokenizer, "name_or_path", tokenizer)) != str(model):
        raise PyqaError(
            "a model given by name is read with its own tokenizer; leave tokenizer= out"
        )
    return load_reader(model, device, precision, threads=threads)


def _scorer(name: ModelName, device: str, precision: str | None, may_skim: bool) -> Scorer:
    if not (folder := own_folder(name)):
        return _transformer(str(local_folder(name) or name), device, precision)
    saved = read_model(folder) if device == "cpu" and (folder / PLAN).exists() else None
    scorer = _own_scorer(folder, saved, device, precision)
    # Only the bundled `accurate` skims, since `fast` was trained on the same questions.
    if may_skim and folder == BUNDLED[DEFAULT_MODEL]:
        return Skimming(scorer, partial(_skimmer, saved, device, precision))
    return scorer


def _skimmer(twin: SavedModel | None, device: str, precision: str | None) -> ModelScorer:
    folder = BUNDLED[QUICK_MODEL]
    return _own_scorer(folder, twin and read_model(folder, twin), device, precision)


def _own_scorer(
    folder: Path, saved: SavedModel | None, device: str, precision: str | None
) -> ModelScorer:
    if saved and saved.plans:
        try:
            engine = PlanEngine(saved.plans, saved.weights, choose_precision(precision))
        except (LookupError, TypeError, ValueError) as error:
            raise mismatch(folder, error) from error
        return ModelScorer(saved.config, saved.vocabulary, engine, folder)
    cause = f"{folder} has no {PLAN} that this pyqa can run, so it"
    with needing_torch(cause if device == "cpu" else f"the device {device}"):
        from pyqa.nn.hardware import choose_hardware
        from pyqa.nn.saving import load_model
        from pyqa.nn.scoring import scorer_of
    hardware = choose_hardware(device, precision)
    return scorer_of(load_model(folder), hardware, folder)


def _transformer(name: str, device: str, precision: str | None) -> Scorer:
    with needing_torch(
        f"{name} is not 'fast', 'accurate' or a pyqa model's folder, and a Hugging Face model"
    ):
        from pyqa.nn.hardware import choose_hardware
        from pyqa.nn.huggingface.loading import open_transformer
    hardware = choose_hardware(device, precision)
    # Use int8 only on request, since an unknown model may lose accuracy with it.
    return open_transformer(name, hardware._replace(int8=hardware.int8 and precision == "int8"))
