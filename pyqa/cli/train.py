from pathlib import Path
from typing import Annotated

from typer import Context, Option

from pyqa.cli import options
from pyqa.cli.process import keep_freed_memory, shorten_spinning
from pyqa.cli.terminal import print_json
from pyqa.errors import needing_torch
from pyqa.processes import joining


def train(
    context: Context,
    train_files: options.TrainFiles = None,
    weights: options.Weights = None,
    dev_file: Annotated[
        Path | None,
        Option("--dev", metavar="FILE", help="Scored each epoch. By default, held-out articles."),
    ] = None,
    data: options.Data = None,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="A new or empty folder. By default, a new one in runs/."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the run in --out, if there is one.")
    ] = False,
    skip_invalid: options.SkipInvalid = False,
    config_file: options.ConfigFile = None,
    init: options.Init = None,
    teacher: Annotated[
        list[str] | None, Option(metavar="MODEL", help="Also learn from this reader, or several.")
    ] = None,
    teacher_on: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Use the teacher only on this --train file, or several."),
    ] = None,
    arch: options.Arch = None,
    epochs: options.Epochs = None,
    keep_last: Annotated[
        bool | None,
        Option("--keep-last", help="Keep the last epoch, even if another scored higher."),
    ] = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    schedule: Annotated[
        str | None,
        Option(metavar="NAME", help="linear (the default), cosine, exponential or constant."),
    ] = None,
    objective: Annotated[
        str | None,
        Option(metavar="NAME", help="cross-entropy, or mixed to add policy gradient on F1."),
    ] = None,
    l2: Annotated[
        float | None, Option(metavar="WEIGHT", help="A penalty on squared weights.")
    ] = None,
    width: options.Width = None,
    dropout: options.Dropout = None,
    negatives: Annotated[
        float | None, Option(metavar="SHARE", help="Unanswerable pairs to make per question.")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="How likely an answer must be, for the new model.")
    ] = None,
    seed: options.Seed = None,
    vectors: options.Vectors = None,
    word_table: Annotated[
        str | None,
        Option(metavar="NAME", help="A Hugging Face model or folder to take word vectors from."),
    ] = None,
    tune_vectors: Annotated[
        bool | None, Option("--tune-vectors/--freeze-vectors", help="Train the word vectors too.")
    ] = None,
    char_filters: Annotated[
        int | None, Option(metavar="N", help="The width of a character CNN; 0 for none.")
    ] = None,
    encoders: Annotated[
        str | None, Option(metavar="NAME", help="shared or separate, for passage and question.")
    ] = None,
    layout: Annotated[bool | None, Option(help="Line breaks, for fast and accurate.")] = None,
    rereading: Annotated[bool | None, Option(help="For fast and accurate.")] = None,
    attention: Annotated[bool | None, Option(help="For coattention and dcn.")] = None,
    sentinels: Annotated[bool | None, Option(help="For coattention and dcn.")] = None,
    iterations: Annotated[int | None, Option(metavar="N", help="The most guesses for dcn.")] = None,
    pool: Annotated[int | None, Option(metavar="N", help="The maxout pool of dcn.")] = None,
    product_term: Annotated[bool | None, Option(help="In the similarity of bidaf.")] = None,
    positional_head: Annotated[bool | None, Option(help="For attentive and impatient.")] = None,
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
    threads: options.Threads = None,
) -> None:
    """Train a model, and print its best scores as JSON.

    With no arguments, fine-tunes the fast reader on a small bundled sample. Settings left
    out take the architecture's defaults.
    """
    shorten_spinning()
    with needing_torch("training"):
        from pyqa.training.run import run
    from pyqa.training.settings import Settings
    from pyqa.training.sources import Sources

    keep_freed_memory()
    sources = Sources(
        train_files or None, dev_file, data, skip_invalid, weights or None, teacher_on or None
    )
    with joining() as world:
        result = run(Settings.gather(context.params, config_file), sources, out, resume, world)
    if world.leads:
        print_json(result)
