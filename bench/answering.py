"""Times the bundled readers and DistilBERT, from strings to answers, and prints rows as JSON.

python bench/answering.py SQUAD_FOLDER [EVERY_NTH_ARTICLE]
"""

import json
import random
import statistics
import sys
import time
from pathlib import Path

import distilbert
import torch

import pyqa
import pyqa_kernels as K
from pyqa.datasets.reading import read_dataset
from pyqa.evaluation.metrics import score_examples

HEAT_QUESTIONS, SINGLE_QUESTIONS = 200, 50


def pairs_of(examples):
    return [(example.question, example.context) for example in examples]


def timed(answer, examples):
    pairs = pairs_of(examples)
    started = time.perf_counter()
    texts = answer(pairs)
    seconds = time.perf_counter() - started
    predictions = {example.id: text for example, text in zip(examples, texts, strict=True)}
    return seconds / len(examples), score_examples(examples, predictions)["f1"]


def one_at_a_time(answer, examples):
    for example in examples:  # The peers' runtimes build kernels for each length that is new.
        answer(pairs_of([example]))
    seconds, scores = zip(*(timed(answer, [example]) for example in examples), strict=True)
    return statistics.median(seconds), statistics.fmean(scores)


def peers(squad):
    calibration = pairs_of(read_dataset(squad / "train-v1.1.json.gz").examples[::800])
    dtype = torch.bfloat16 if K.cpu_has_bfloat16() else torch.float32
    found = {
        "OpenVINO int8, a stream per core": distilbert.openvino(calibration, "THROUGHPUT", 1),
        "OpenVINO int8, a stream per core, batch 8": distilbert.openvino(
            calibration, "THROUGHPUT", 8
        ),
        "OpenVINO int8, batch 8": distilbert.openvino(calibration, "LATENCY", 8),
        "PyTorch": distilbert.pytorch(dtype),
    }
    # ONNX Runtime cannot be held to a lower instruction set than the processor's.
    if K.instruction_set() == K.native.INSTRUCTION_SETS[-1]:
        found["ONNX Runtime int8"] = distilbert.onnx_runtime()
    return found


def answering(name):
    reader = pyqa.load(name, device="cpu")
    return lambda pairs: [found[0].text for found in reader.answer_many(pairs, always_answer=True)]


def main(squad, every_nth):
    dev = read_dataset(squad / "dev-v1.1.json.gz").examples
    articles = list(dict.fromkeys(example.article for example in dev))[::every_nth]
    dev = [example for example in dev if example.article in articles]
    one_each = list({example.context: example for example in dev}.values())
    by_length = sorted(one_each, key=lambda example: len(example.context))
    # Neighbours in length, so that the heat's batches have as little padding as the whole set's.
    middle = by_length[(len(by_length) - HEAT_QUESTIONS) // 2 :][:HEAT_QUESTIONS]
    singles = random.Random(0).sample(middle, SINGLE_QUESTIONS)

    contenders, readers = peers(squad), {name: answering(name) for name in ("fast", "accurate")}
    for answer in (*contenders.values(), *readers.values()):
        answer(pairs_of(by_length[:8]))
    heat = {name: timed(peer, middle) for name, peer in contenders.items()}
    print(f"Seconds per question and F1 in the heat: {heat}", file=sys.stderr)
    fastest = min(heat, key=heat.get)

    rows = []
    for case, examples, measure, names in (
        ("dev set", dev, timed, [fastest]),
        ("one question per passage", one_each, timed, [fastest]),
        ("one question at a time", singles, one_at_a_time, list(contenders)),
    ):
        theirs = {name: measure(contenders[name], examples) for name in names}
        peer = min(theirs, key=theirs.get)
        for name, answer in readers.items():
            seconds, f1 = sorted(measure(answer, examples) for _ in range(3))[1]
            scores = f"F1 {f1:.1f} against {theirs[peer][1]:.1f}"
            rows.append(
                {
                    "op": name,
                    "case": f"{case}, {K.instruction_set()}: {scores}",
                    "questions": len(examples),
                    "seconds": seconds,
                    "peer": peer,
                    "peers": {name: seconds for name, (seconds, _) in theirs.items()},
                }
            )
    print(json.dumps(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
