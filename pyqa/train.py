"""`python -m pyqa.train`: the same as `pyqa train`."""

import sys

from pyqa.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
