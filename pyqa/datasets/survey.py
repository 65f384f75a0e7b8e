"""Lists a data file's problems and measures its sizes, for `pyqa check`."""

from collections import Counter
from typing import Any

import numpy as np

from pyqa.datasets.examples import Example
from pyqa.datasets.formats.records import Problem
from pyqa.datasets.labels import AMBIGUOUS, MOVED
from pyqa.datasets.reading import NO_LABEL, DatasetParser, Source
from pyqa.errors import PyqaError
from pyqa.text.words import count_words

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}


def survey(source: Source) -> dict[str, Any]:
    parser, problems, unlabelled = DatasetParser(source, streams=True), [], []
    questions, answers, passages, unanswerable = [], [], {}, 0
    try:
        for item in parser.examples_and_problems():
            if not isinstance(item, Example):
                problems.append(item)
                continue
            questions.append(count_words(item.question))
            if (key := hash(item.context)) not in passages:
                passages[key] = count_words(item.context)
            if item.labels:
                answers.append(count_words(item.labels[0].text))
            elif item.labels is None:
                unlabelled.append(item.id)
            else:
                unanswerable += 1
    except PyqaError as error:
        if not questions and not problems:
            raise
        problems.append(Problem(str(error), "the rest of the file cannot be read"))
    if not questions and not problems:
        raise PyqaError(f"{parser.name}: it holds no questions")
    if len(unlabelled) < len(questions):  # A wholly unlabelled file is valid for `predict`.
        problems += [Problem.at(f"question {id_!r}", NO_LABEL) for id_ in unlabelled]
    lengths = {"question": questions, "passage": list(passages.values()), "answer": answers}
    return {
        "problems": [problem.message for problem in problems],
        "problem_counts": dict(Counter(problem.kind for problem in problems).most_common()),
        "questions": len(questions),
        "passages": len(passages),
        "answerable": len(answers),
        "unanswerable": unanswerable,
        "unlabelled": len(unlabelled),
        **{name: parser.repairs[name] for name in (MOVED, AMBIGUOUS)},
        **{f"{name}_words": _percentiles(values) for name, values in lengths.items() if values},
    }


def _percentiles(values: list[int]) -> dict[str, int]:
    found = np.percentile(values, list(_PERCENTILES.values()), method="nearest")
    return dict(zip(_PERCENTILES, found.tolist(), strict=True))
