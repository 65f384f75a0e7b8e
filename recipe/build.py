"""Writes the files that the bundled readers learn from, and those held out to tune them.

python recipe/build.py DATA_FOLDER OUT_FOLDER [--seed N] [--written PATTERN ...]

DATA_FOLDER holds squad/train-v1.1.json.gz and the public sets that the cards name, in public/.
"""

import argparse
import json
import random
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from generated import generate
from written import Row, make_row, read_rows

from pyqa.datasets.examples import Example
from pyqa.datasets.reading import read_dataset
from pyqa.training.sources import hold_out

GENERATED_TEXTS = {"forms": 700, "tables": 900, "contrasts": 2000}
SCRAPS = 1000
# Each file's name, and the public sets in it. No set's dev or test part is used, but for QAMR's,
# which nothing is scored on.
PUBLIC = {
    "searches": ["nq_qed.train", "tydiqa_english.train"],
    "papers": ["qasper.train"],
    "sentences": ["qamr.dev", "qamr.test"],
    "stories": ["fairytaleqa.train"],
}
ONE_HELD_OUT_IN = 20


def as_rows(examples: Iterable[Example], kind: str) -> list[Row]:
    rows = []
    for number, e in enumerate(examples):
        span = range(e.labels[0].start, e.labels[0].end) if e.labels else range(0)
        # An untitled set's article is its passage, which would make a long title.
        title = f"{kind}-{zlib.crc32(e.article.encode())}"
        rows.append(make_row(title, number, kind, e.question, e.context, span))
    return rows


def split(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """(kept, held out), by a hash of the title, so that new texts move no old ones."""
    parts: tuple[list[Row], list[Row]] = [], []
    for row in rows:
        parts[zlib.crc32(row["title"].encode()) % ONE_HELD_OUT_IN == 0].append(row)
    return parts


def shuffled(rows: list[Row], seed: int) -> list[Row]:
    """Training widens some windows into the next text, which should be about something else."""
    texts = defaultdict(list)
    for row in rows:
        texts[row["title"]].append(row)
    order = random.Random(seed).sample(list(texts.values()), len(texts))
    return [row for text in order for row in text]


def written_rows(patterns: list[str]) -> list[Row]:
    faults: list[str] = []
    folder = Path(__file__).with_name("everyday")
    paths = sorted({path for pattern in patterns for path in folder.glob(pattern)})
    rows = [row for path in paths for row in read_rows(path, faults)]
    if faults:
        raise SystemExit("\n".join(faults))
    return rows


def build(data: Path, seed: int, patterns: list[str]) -> dict[str, tuple[list[Row], list[Row]]]:
    """Each file's name, and its rows to keep and to hold out."""

    def public(name: str) -> list[Example]:
        return read_dataset(data / f"public/{name}.jsonl.gz", skip_invalid=True).examples

    # The same articles that the first stage of training held out.
    squad = hold_out(read_dataset(data / "squad/train-v1.1.json.gz").examples, seed=0)
    unseen, unanswerable = {e.context for e in squad[1]}, public("squad2_unanswerable.train")
    made = [row for kind, n in GENERATED_TEXTS.items() for row in generate(kind, n, seed)]
    return {
        "squad": (as_rows(squad[0], "squad"), as_rows(squad[1], "squad")),
        "unanswerable": (
            as_rows((e for e in unanswerable if e.context not in unseen), "squad2"),
            as_rows((e for e in unanswerable if e.context in unseen), "squad2"),
        ),
        "everyday": split(shuffled(written_rows(patterns), seed)),
        "generated": (shuffled(made, seed), []),
        "scraps": (list(generate("scraps", SCRAPS, seed)), []),
    } | {
        name: split([row for part in parts for row in as_rows(public(part), part)])
        for name, parts in PUBLIC.items()
    }


def write(path: Path, rows: list[Row]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    print(f"{path}: {len(rows):,} questions")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the generated questions")
    parser.add_argument("--written", nargs="+", default=["*.txt"], help="files in everyday/")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    files = build(given.data, given.seed, given.written)
    for name, (kept, held_out) in files.items():
        write(given.out / f"{name}.jsonl", kept)
        if held_out:
            write(given.out / f"{name}.held.jsonl", held_out)
    tuning = ("everyday", "squad", "searches")
    write(given.out / "held.jsonl", [row for name in tuning for row in files[name][1]])
