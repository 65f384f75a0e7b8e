from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pyqa.cli import options
from pyqa.cli.terminal import print_json, print_message
from pyqa.data.download import SAMPLE_PATH, fetch
from pyqa.data.examples import Example, hold_out, require_labels
from pyqa.data.squad import read_squad
from pyqa.errors import PyqaError
from pyqa.models.names import DEFAULT_MODEL

if TYPE_CHECKING:
    from pyqa.training.config import TrainConfig

# The usual settings would take only a handful of steps on so few questions.
SAMPLE_SETTINGS = {"epochs": 10, "batch_size": 16}


def train(
    train_file: Annotated[
        Path | None, Option("--train", metavar="FILE", help="SQuAD-format questions to learn from.")
    ] = None,
    dev_file: Annotated[
        Path | None,
        Option("--dev", metavar="FILE", help="Scored each epoch. By default, held-out articles."),
    ] = None,
    data: Annotated[
        str | None, Option(metavar="NAME", help="Download and train on squad or squad2.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="A new or empty folder. By default, a new one in runs/."),
    ] = None,
    init: Annotated[
        str | None, Option(metavar="MODEL", help="Fine-tune fast, accurate or a model's folder.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="Also learn from this reader's probabilities.")
    ] = None,
    arch: Annotated[
        str | None, Option(metavar="NAME", help="fast (the default), accurate or coattention.")
    ] = None,
    epochs: Annotated[
        float | None, Option(metavar="N", help="Passes over the data; fractions are allowed.")
    ] = None,
    keep_last: Annotated[
        bool, Option("--keep-last", help="Keep the last epoch, even if another scored higher.")
    ] = False,
    batch_size: Annotated[int | None, Option(metavar="N", help="Questions per step.")] = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE", help="The peak rate.")] = None,
    width: Annotated[int | None, Option(metavar="N", help="The hidden size.")] = None,
    dropout: Annotated[float | None, Option(metavar="P", help="The dropout probability.")] = None,
    negatives: Annotated[
        float | None, Option(metavar="SHARE", help="Unanswerable pairs to make per question.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The same seed gives the same model.")
    ] = None,
    vectors: Annotated[
        Path | None, Option(metavar="FILE", help="GloVe, word2vec or fastText vectors, as text.")
    ] = None,
    word_table: Annotated[
        str | None,
        Option(metavar="NAME", help="A Hugging Face model or folder to take word vectors from."),
    ] = None,
    encoder_layers: Annotated[
        int | None, Option(metavar="N", help="How many of that model's layers accurate uses.")
    ] = None,
    tuned_layers: Annotated[
        int | None, Option(metavar="N", help="How many of those, from the last, to train.")
    ] = None,
    precision: Annotated[
        str | None, Option(metavar="NAME", help="float32 or bfloat16. By default, the faster.")
    ] = None,
    device: options.Device = None,
) -> None:
    """Train a model, and print its best scores as JSON.

    With no arguments, fine-tunes the default reader on a small bundled sample. Settings left
    out take the architecture's defaults.
    """
    if train_file and data is not None:
        raise PyqaError("give --train or --data, not both")
    uses_sample = train_file is None and data is None
    if uses_sample and dev_file:
        raise PyqaError("--dev needs --train or --data")
    is_new = any(flag is not None for flag in (arch, width, vectors, word_table, encoder_layers))
    if uses_sample and init is None and not is_new:
        init = DEFAULT_MODEL
    config = _make_config(
        SAMPLE_SETTINGS if uses_sample and init is None else {},
        init=init,
        teacher=teacher,
        arch=arch,
        epochs=epochs,
        keep_last=keep_last,
        batch_size=batch_size,
        learning_rate=learning_rate,
        width=width,
        dropout=dropout,
        negatives=negatives,
        seed=seed,
        vectors=vectors,
        word_table=word_table,
        encoder_layers=encoder_layers,
        tuned_layers=tuned_layers,
        precision=precision,
        device=device,
    )
    if data is not None:
        train_file, official_dev = fetch(data)
        dev_file = dev_file or official_dev
    train_examples, dev_examples = _read_split(train_file or SAMPLE_PATH, dev_file, config.seed)
    out = out or _fresh_folder(config.arch if init is None else "tuned")

    from pyqa.training import loop

    metrics = loop.train(config, train_examples, dev_examples, out)
    print_json({"model": str(out), **metrics})
    if uses_sample:
        print_message("That was the bundled sample, which is too small to learn much from.")
        print_message("To adapt a reader to your labels: pyqa train --init fast --train FILE")
        print_message("To train on all of SQuAD: python -m pyqa.train --data squad")


def _make_config(defaults: dict[str, Any], **flags: Any) -> "TrainConfig":
    from pydantic import ValidationError

    from pyqa.training.config import TrainConfig

    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return TrainConfig(**(defaults | given))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if problem["loc"]:
            flag = "--" + str(problem["loc"][0]).replace("_", "-")
            cause = f"{flag} {problem['input']}: {cause}"
        raise PyqaError(cause) from None


def _read_split(
    train_file: Path, dev_file: Path | None, seed: int
) -> tuple[list[Example], list[Example]]:
    examples = _read_labelled(train_file)
    if dev_file:
        return examples, _read_labelled(dev_file)
    kept, held_out = hold_out(examples, seed)
    print_message(f"Holding out {len(held_out)} of {len(examples)} questions to score each epoch")
    return kept, held_out


def _read_labelled(path: Path) -> list[Example]:
    examples = read_squad(path).examples
    require_labels(examples, path)
    return examples


def _fresh_folder(name: str) -> Path:
    folders = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
