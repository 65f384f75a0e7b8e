"""Limits on the size of input, each far above normal use."""

from pyqa.errors import PyqaError

MOST_QUESTION_WORDS, MOST_QUESTION_CHARACTERS = 1000, 100_000
MOST_DOCUMENT_CHARACTERS = 50_000_000
MOST_DOCUMENT_BYTES = 4 * MOST_DOCUMENT_CHARACTERS
MOST_JSON_BYTES = 2 << 30  # in one value, which is parsed at once
# Text compresses by 2 to 20 times, so only a decompression bomb exceeds both of these.
FREE_UNPACKED_BYTES, MOST_COMPRESSION = 256 << 20, 100


def check_document(text: str) -> None:
    if len(text) > MOST_DOCUMENT_CHARACTERS:
        raise PyqaError(
            f"the text has {len(text):,} characters, and the limit is {MOST_DOCUMENT_CHARACTERS:,}"
        )


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_UNPACKED_BYTES, MOST_COMPRESSION * packed):
        raise PyqaError(
            f"it unpacks to more than the limit of {FREE_UNPACKED_BYTES >> 20} MB or"
            f" {MOST_COMPRESSION} times its size; if that is right, save it uncompressed"
        )
