"""Times the bundled readers and their peers, from strings to answers, and prints rows as JSON.

python bench/answering.py SQUAD_FOLDER [EVERY_NTH_ARTICLE]
"""

import functools
import json
import random
import statistics
import sys
import time
from pathlib import Path

import torch
import transformer_peers as peers

import pyqa
import pyqa_kernels as K
from pyqa.datasets.reading import read_dataset
from pyqa.evaluation.metrics import score_examples

HEAT_QUESTIONS, SINGLE_QUESTIONS = 200, 50
SPEED_ONLY = "a speed peer only, with an untrained span head and no F1"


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


def runtimes(model, calibration):
    dtype = torch.bfloat16 if K.cpu_has_bfloat16() else torch.float32
    openvino = functools.partial(peers.openvino, model, calibration)
    found = {
        "OpenVINO int8, a stream per core": openvino("THROUGHPUT", 1),
        "OpenVINO int8, a stream per core, batch 8": openvino("THROUGHPUT", 8),
        "OpenVINO int8, batch 8": openvino("LATENCY", 8),
        "PyTorch": peers.pytorch(model, dtype),
    }
    # ONNX Runtime cannot be held to a lower instruction set than the processor's.
    if K.instruction_set() == K.native.INSTRUCTION_SETS[-1]:
        found["ONNX Runtime int8"] = peers.onnx_runtime(model)
    return {f"{model.name} on {runtime}": answer for runtime, answer in found.items()}


def answering(name):
    reader = pyqa.load(name, device="cpu")
    return lambda pairs: [found[0].text for found in reader.answer_many(pairs, always_answer=True)]


def fastest_in_heat(contenders, examples):
    heat = {name: timed(answer, examples)[0] for name, answer in contenders.items()}
    print(f"Seconds per question in the heat: {heat}", file=sys.stderr)
    name = min(heat, key=heat.get)
    return {name: contenders[name]}


def comparison(model, ours, theirs):
    """`ours` is (seconds, F1), and `theirs` has the same for each of the model's runtimes."""
    (seconds, f1), peer = ours, min(theirs, key=theirs.get)
    against = f" against {theirs[peer][1]:.1f}" if model.is_trained else f"; {SPEED_ONLY}"
    return f"F1 {f1:.1f}{against}", {
        "seconds": seconds,
        "peer_model": model.name,
        "peer": peer,
        "peers": {name: seconds for name, (seconds, _) in theirs.items()},
    }


def main(squad, every_nth):
    dev = read_dataset(squad / "dev-v1.1.json.gz").examples
    articles = list(dict.fromkeys(example.article for example in dev))[::every_nth]
    dev = [example for example in dev if example.article in articles]
    one_each = list({example.context: example for example in dev}.values())
    by_length = sorted(one_each, key=lambda example: len(example.context))
    # Neighbours in length, so that the heat's batches have as little padding as the whole set's.
    middle = by_length[(len(by_length) - HEAT_QUESTIONS) // 2 :][:HEAT_QUESTIONS]
    singles = random.Random(0).sample(middle, SINGLE_QUESTIONS)

    calibration = pairs_of(read_dataset(squad / "train-v1.1.json.gz").examples[::800])
    contenders = {model: runtimes(model, calibration) for model in peers.MODELS}
    readers = {name: answering(name) for name in ("fast", "accurate")}
    for group in (*contenders.values(), readers):
        for answer in group.values():
            answer(pairs_of(by_length[:8]))
    winners = {model: fastest_in_heat(group, middle) for model, group in contenders.items()}

    rows = []
    for case, examples, measure, entrants in (
        ("dev set", dev, timed, winners),
        ("one question per passage", one_each, timed, winners),
        ("one question at a time", singles, one_at_a_time, contenders),
    ):
        theirs = {
            model: {name: measure(answer, examples) for name, answer in group.items()}
            for model, group in entrants.items()
        }
        for name, answer in readers.items():
            ours = sorted(measure(answer, examples) for _ in range(3))[1]
            for model in peers.MODELS:
                scores, times = comparison(model, ours, theirs[model])
                label = f"{case}, {K.instruction_set()}: {scores}"
                rows.append({"op": name, "case": label, "questions": len(examples), **times})
    print(json.dumps(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
