"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DataFile = Annotated[
    Path, Argument(metavar="FILE", help="Questions in SQuAD 1.1 or 2.0 JSON, plain or gzipped.")
]
Model = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="fast (the default), accurate, a model's folder, or a Hugging Face checkpoint.",
    ),
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1... By default, the fastest one.")
]
AlwaysAnswer = Annotated[
    bool, Option("--always-answer", help="Give the best span even if no answer is more likely.")
]
