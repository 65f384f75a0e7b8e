"""A made-up data set with SQuAD's sizes, for timing on a machine that has no data."""

import json
import string

import numpy as np
from sizes import Size

PASSAGES, QUESTIONS, DEV_PASSAGES, WORDS = 18_891, 87_599, 2_067, 30_000


def write_data(folder):
    """Writes the files, and returns the arguments that train on them."""
    random = np.random.default_rng(0)
    letters = random.choice(list(string.ascii_lowercase), (WORDS, 6))
    words = np.array(["".join(word) for word in letters])
    frequencies = 1 / np.arange(1, WORDS + 1)
    passage_lengths = Size(PASSAGES, None, 0).lengths("cpu")[0].tolist()
    question_lengths = Size(QUESTIONS, None, 0).lengths("cpu")[1].tolist()
    lengths = passage_lengths + question_lengths
    drawn = random.choice(words, sum(lengths), p=frequencies / frequencies.sum())
    texts = [" ".join(text) for text in np.split(drawn, np.cumsum(lengths)[:-1])]

    paragraphs = [{"context": text, "qas": []} for text in texts[:PASSAGES]]
    for number, question in enumerate(texts[PASSAGES:]):
        paragraph = paragraphs[random.integers(PASSAGES)]
        answer = {"text": paragraph["context"][70:83], "answer_start": 70}
        paragraph["qas"].append({"id": str(number), "question": question, "answers": [answer]})
    for name, part in (("train", paragraphs), ("dev", paragraphs[:DEV_PASSAGES])):
        (folder / name).write_text(json.dumps({"data": [{"paragraphs": part}]}))
    vectors = random.integers(-9, 10, (WORDS, 384)).tolist()
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True))
    (folder / "vectors").write_text("\n".join(lines))
    return [part for name in ("train", "dev", "vectors") for part in (f"--{name}", folder / name)]
