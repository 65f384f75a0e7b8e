"""Compares `fast` on the SQuAD dev set with the speed that its int8 products alone would allow.

python bench/limit.py DATA_FOLDER
"""

import json
import math
import statistics
import sys
import time
from pathlib import Path

import torch

import pyqa
import pyqa_kernels as K
from pyqa.datasets.reading import read_dataset
from pyqa.store.folder import read_model
from pyqa.store.names import BUNDLED
from pyqa.text.words import count_words


def operations(pairs):
    """Two for each weight of a linear layer or LSTM, for each word that goes through it."""
    words = {
        ("P", "n"): sum(map(count_words, {context for _, context in pairs})),
        ("B", "n"): sum(count_words(context) for _, context in pairs),
        ("B", "m"): sum(count_words(question) for question, _ in pairs),
        ("B", 1): len(pairs),
    }
    total = 0
    for op, *arguments in read_model(BUNDLED["fast"]).plans["read"]["steps"]:
        if op in ("linear_forward", "lstm_forward"):
            x, weights = (
                (arguments[0], arguments[2])
                if op == "lstm_forward"
                else (arguments[0][0], [arguments[3]])
            )
            size = sum(math.prod(w["shape"]) for w in weights if len(w["shape"]) == 2)
            total += 2 * size * words[tuple(x["shape"][:2])]
    return total


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


if __name__ == "__main__":
    dev = read_dataset(Path(sys.argv[1], "squad/dev-v1.1.json.gz")).examples
    pairs, reader = [(e.question, e.context) for e in dev], pyqa.load("fast")
    layer = K.use_int8(K.Linear(384, 1536))
    x = torch.randn(1, 3000, 384, dtype=torch.bfloat16 if K.cpu_has_bfloat16() else torch.float32)
    rates, speeds = [], []
    for _ in range(5):  # They take turns, as the machine's speed drifts.
        product = statistics.median(seconds(lambda: layer(x, [3000])) for _ in range(200))
        rates.append(2 * x.numel() * 1536 / product)
        speeds.append(len(pairs) / seconds(lambda: reader.answer_many(pairs)))
    each, rate, speed = operations(pairs) / len(pairs), *map(statistics.median, (rates, speeds))
    figures = {"million_operations": each / 1e6, "limit": rate / each, "per_second": speed}
    print(
        json.dumps(
            {name: round(x) for name, x in figures.items()}
            | {"share": round(speed * each / rate, 2)}
        )
    )
