from pyqa.cli import options
from pyqa.cli.terminal import print_json
from pyqa.errors import PyqaError


def check(file: options.DataFile) -> None:
    """List every problem in a data file, with its counts and lengths, as JSON."""
    from pyqa.data.survey import survey

    print_json(found := survey(file))
    if problems := found["problems"]:
        raise PyqaError(f"{file}: {len(problems)} problem(s), of which the first is: {problems[0]}")
