"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DataFile = Annotated[
    Path, Argument(metavar="FILE", help="Questions as JSON, JSONL, CSV, TSV or Parquet.")
]
Model = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="accurate (the default), fast, a model's folder, or a Hugging Face model."
        " Repeat it for an ensemble.",
    ),
]
Device = Annotated[
    str | None,
    Option(
        metavar="NAME", help="cpu, cuda, cuda:1... By default the CPU, but for training any GPU."
    ),
]
Threads = Annotated[
    int | None,
    Option(min=1, metavar="N", help="By default, one for each processor that it may use."),
]
Precision = Annotated[
    str | None,
    Option(metavar="NAME", help="int8, bfloat16 or float32. By default, the fastest safe one."),
]
SkipInvalid = Annotated[
    bool, Option("--skip-invalid", help="Drop and count bad records, instead of stopping.")
]
AlwaysAnswer = Annotated[
    bool, Option("--always-answer", help="Give the best span, however unlikely it is.")
]
Threshold = Annotated[
    float | None,
    Option(
        min=0, max=1, metavar="P", help="How likely an answer must be. By default, the model's."
    ),
]

# Options shared by train and tune.
TrainFiles = Annotated[
    list[Path] | None,
    Option("--train", metavar="FILE", help="Labelled questions to learn from. Repeat it for more."),
]
Weights = Annotated[
    list[float] | None,
    Option("--weight", metavar="N", help="How often an epoch takes a file; one for each --train."),
]
Data = Annotated[
    str | None, Option(metavar="NAME", help="Download and learn from squad or squad2.")
]
ConfigFile = Annotated[
    Path | None, Option("--config", metavar="FILE", help="Settings in TOML. Flags override it.")
]
Init = Annotated[
    str | None, Option(metavar="MODEL", help="Fine-tune fast, accurate or a model's folder.")
]
Arch = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="fast (the default), accurate, linear, attentive, impatient, mix, coattention, dcn"
        " or bidaf.",
    ),
]
Epochs = Annotated[
    float | None, Option(metavar="N", help="Passes over the data; fractions are allowed.")
]
BatchSize = Annotated[int | None, Option(metavar="N", help="Questions per step.")]
LearningRate = Annotated[
    float | None, Option("--learning-rate", "--lr", metavar="RATE", help="The peak rate.")
]
Width = Annotated[int | None, Option(metavar="N", help="The hidden size.")]
Dropout = Annotated[float | None, Option(metavar="P", help="The dropout probability.")]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same model.")]
Vectors = Annotated[
    Path | None, Option(metavar="FILE", help="GloVe, word2vec or fastText vectors, as text.")
]
