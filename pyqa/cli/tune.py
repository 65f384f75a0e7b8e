from pathlib import Path
from typing import Annotated

from typer import Context, Option

from pyqa.cli import options
from pyqa.cli.process import keep_freed_memory, shorten_spinning
from pyqa.cli.terminal import print_json
from pyqa.errors import PyqaError, needing_extra, needing_torch


def tune(
    context: Context,
    train_files: options.TrainFiles = None,
    weights: options.Weights = None,
    dev_file: Annotated[
        Path | None,
        Option("--dev", metavar="FILE", help="Scores each trial. By default, held-out articles."),
    ] = None,
    data: options.Data = None,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="Holds the study, which resumes, and best.toml.")
    ] = Path("runs/tuning"),
    trials: Annotated[int, Option(min=1, metavar="N", help="How many the study is to have.")] = 20,
    skip_invalid: options.SkipInvalid = False,
    config_file: options.ConfigFile = None,
    init: options.Init = None,
    arch: options.Arch = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    width: options.Width = None,
    dropout: options.Dropout = None,
    vectors: options.Vectors = None,
    seed: options.Seed = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Search for the best rate, batch size, width and dropout.

    Those that a flag or --config sets stay fixed. Writes a file for train --config.
    """
    if (not train_files) == (data is None):
        raise PyqaError("give either --train or --data")
    shorten_spinning()
    with needing_extra("tune", "pyqa tune"), needing_torch("training"):
        from pyqa.training import tuning
    from pyqa.training.settings import Settings
    from pyqa.training.sources import Sources

    keep_freed_memory()
    settings = Settings.gather(context.params, config_file)
    seed = settings.config().seed
    # An official dev set is for the final score, so it takes no part here.
    sources = Sources(train_files or None, dev_file, data, skip_invalid, weights or None)
    examples, dev_examples = sources.read(seed, official_dev=False)
    print_json(tuning.tune(settings, examples, dev_examples, out, trials))
