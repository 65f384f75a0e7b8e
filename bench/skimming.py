"""Times one question on long text with `fast`, the default, and the default reading all of it.

python bench/skimming.py DATA_FOLDER

The text is the SQuAD dev paragraphs around the question's own. Prints mean milliseconds as JSON.
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path

import pyqa
from pyqa.datasets.reading import read_dataset
from pyqa.reader.reader import Reader

QUESTIONS_BY_PARAGRAPHS = {10: 40, 40: 40, 160: 20, 640: 8}


def milliseconds(readers, pairs):
    totals = defaultdict(float)
    for pair in pairs:  # They take turns, as the machine's speed drifts.
        for name, reader in readers.items():
            started = time.perf_counter()
            reader.answer(*pair)
            totals[name] += time.perf_counter() - started
    return {name: round(1000 * total / len(pairs), 1) for name, total in totals.items()}


if __name__ == "__main__":
    dev = read_dataset(Path(sys.argv[1], "squad/dev-v1.1.json.gz")).examples
    paragraphs, default = list(dict.fromkeys(e.context for e in dev)), pyqa.load()
    readers = {"fast": pyqa.load("fast"), "default": default, "all": Reader(default.scorer.reader)}
    milliseconds(readers, [(dev[0].question, paragraphs[:40])])
    figures = {}
    for size, count in QUESTIONS_BY_PARAGRAPHS.items():
        pairs = []
        for example in dev[:: len(dev) // count]:
            first = min(
                max(0, paragraphs.index(example.context) - size // 2), len(paragraphs) - size
            )
            pairs.append((example.question, paragraphs[first : first + size]))
        figures[f"{size} documents"] = milliseconds(readers, pairs)
        joined = [(question, "\n\n".join(texts)) for question, texts in pairs]
        figures[f"{size} paragraphs of one text"] = milliseconds(readers, joined)
    print(json.dumps(figures, indent=1))
