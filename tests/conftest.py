import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder with squad/, predictions/ and covid-qa.json.gz."""
    if "PYQA_TEST_DATA" not in os.environ:
        pytest.skip("PYQA_TEST_DATA does not name the folder of real data")
    return Path(os.environ["PYQA_TEST_DATA"])
