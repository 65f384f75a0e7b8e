import textwrap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyqa.text.corpus import Corpus
from pyqa.text.layout import GAP_AFTER, LAYOUT_FLAGS, layout_codes
from pyqa.text.lexicon import Lexicon
from pyqa.text.pieces import PieceFormat, make_pieces
from pyqa.text.vocabulary import WordVocabulary
from pyqa.text.words import Gap

texts = st.lists(st.text("ab1.,| \t\n\r\u200b") | st.just("word " * 9 + "\nmore"), max_size=4)
GAP_NAMES = {value: name for name, value in vars(Gap).items() if name.isupper()}


def gaps_after(text):
    return [GAP_NAMES[gap] for gap in GAP_AFTER[layout_codes(Corpus([], [text]))]]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \n  ", "\u2028"])
def test_every_kind_of_line_end_reads_alike(end):
    expected = "NONE SPACE LINE WIDE PARAGRAPH NONE SPACE PARAGRAPH"
    assert gaps_after(f"Till: 2{end}a\tb{end}{end}c.  d") == expected.split()


def test_a_wrapped_line_is_told_from_one_that_ends(sample):
    gaps = gaps_after(f"Notes\n{textwrap.fill(sample[0].context, 60)}")
    assert gaps[0] == "LINE" and "LINE" not in gaps[1:] and "WRAP" in gaps


@pytest.mark.parametrize("row", ["{}\t{}\t{}", "{},{},{}", "{}   {}  {}", "{} | {}    | {}"])
def test_cells_of_one_column_get_one_number(row):
    corpus = Corpus([], [f"{row.format('a', 'b c', 'd')}\n{row.format('e f', 'g', 'h')}"])
    columns = layout_codes(corpus) % 7
    found = {corpus.spellings[w]: c for w, c in zip(corpus.words, columns, strict=True)}
    assert [found[letter] for letter in "abcdefgh"] == [0, 1, 1, 2, 0, 0, 1, 2]


@given(texts)
def test_a_text_has_the_same_layout_beside_any_other(texts):
    codes = layout_codes(Corpus(["Who?"], texts))
    assert codes.tolist() == [x for text in texts for x in layout_codes(Corpus([], [text]))]
    assert (codes < len(LAYOUT_FLAGS)).all()


def test_the_encoder_sees_a_mark_where_a_line_or_a_cell_ends():
    corpus = Corpus([], ["a\tb\nc.\nd\n", "a b"])
    lexicon = Lexicon(corpus.spellings, WordVocabulary('["a", "b", "c", ".", "d"]'))
    places, form = corpus.passages.padded(), PieceFormat(5, 6, 99, 7, 8)
    gaps = GAP_AFTER[layout_codes(corpus)[places]]
    pieces = make_pieces(lexicon, corpus.words[places], corpus.passages.length, form, gaps)
    rows = ["".join(np.array(list("abc.d<>|;"))[row]) for row in pieces.numbers]
    assert rows == ["<a|b;c.d>", "<ab>>>>>>"]
    assert pieces.numbers.flatten()[pieces.places].tolist() == [0, 1, 2, 3, 4, 0, 1]
