import logging

from pyqa.cli import options
from pyqa.cli.terminal import print_json
from pyqa.errors import PyqaError


def check(file: options.DataFile) -> None:
    """List every problem in a data file, with its counts and lengths, as JSON."""
    from pyqa.datasets.survey import survey

    print_json(found := survey(file))
    if 0 < found["unlabelled"] == found["questions"]:
        logging.getLogger("pyqa").warning(
            "%s: no question has an 'answer', so it suits only predict", file
        )
    if problems := found["problems"]:
        raise PyqaError(f"{file}: {len(problems)} problem(s), of which the first is: {problems[0]}")
