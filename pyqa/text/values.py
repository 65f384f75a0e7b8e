"""Finding the values that an answer may not cut: numbers, addresses, codes and joined names."""

import regex

from pyqa.text.corpus import Corpus
from pyqa.text.words import LETTER, NUMBER_WITH_COMMAS, Integers, blocks_of

_PART = rf"(?: {NUMBER_WITH_COMMAS} {LETTER}*+ | {LETTER}++ )"
_IN_URL = (
    rf"(?:{LETTER}|[-.~:/?\#@!$&'*+;=%]|\([\w-]*\)|\[[\w:-]*\]|(?<=[=@][^\s/]{{1,80}}),(?=[-\w]))"
)
# Either end of a range, whose ends are values of their own: 9:30am-5pm, $10-$20, 1914-1918.
_LIMIT = r"\p{Sc}?\d{1,3}(?:[.,:]\d{1,3}){0,3}(?:[ap]m|[AP]M|[a-z%]{1,2})?"
_YEAR = r"(?:1\d|20)\d\d"
_DAY = (
    r"(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?|Jan(?:uary)?|Feb(?:ruary)?"
    r"|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sept?(?:ember)?|Oct(?:ober)?"
    r"|(?:Nov|Dec)(?:ember)?)"
)
_HYPHEN = rf"""
    (?! (?<=(?<![\w-]){_LIMIT}(?<!e)) . {_LIMIT} (?![\w-]) )
    (?! (?<=(?<![\w-]){_YEAR}) . {_YEAR} (?![\w-]) )
    (?! (?<=\b{_DAY}) . {_DAY} \b )
    (?! (?<=(?<![\w-])\d{{1,4}}(?:st|nd|rd|th)?) . \p{{Ll}}{{3,20}}\b )  # 30-day
    (?: (?<=\d\w{{0,20}}) . | . (?=\w{{0,20}}\d) | (?<=\b\p{{Lu}}\w{{0,20}}) . (?=\p{{Lu}})
      | (?<=\b[ae]l) . (?=\p{{Lu}})  # al-Farabi
      | (?<=\b\p{{Lu}}\p{{Ll}}{{1,4}}) . (?! (?:based|born|made|owned|run|led|style|area|era)\b )
        (?=\p{{Ll}}{{2,5}}\b)  # Ki-moon
    )
"""
_JOIN = rf"""(?:
    (?=[-‐‑]) {_HYPHEN}
  | \. (?: (?=[\p{{Ll}}\d]) | (?<=\b\p{{Lu}}\.) (?=\p{{Lu}}\b) )  # v1.2, notes.txt, U.S.
  | : (?<=(?<![\d.])\d{{1,2}}:) (?=\d)  # 10:30
  | / (?: (?=\d) | (?<=/\d{{1,9}}/) (?=\p{{Lu}}) )  # 3/4, INV/17/A
  | ['’] (?![sS]\b)  # O'Brien
  | & (?<=\p{{Lu}}&) (?=\p{{Lu}})
  | \+ (?: (?<=\d[eE]\+) (?=\d) | (?<=:\d\d\+|UTC\+|GMT\+) (?=\d) )  # 1e+5, 10:30+02:00
  | (?: [\xa0\u2009\u202f] | \ (?=0) ) (?<=\d.) (?=\d{{3}}\b)  # spaces between thousands
)"""
_MINUS = r"[-+−–±]"
_PREFIX = rf"""(?:
    (?: (?={_MINUS}) (?<= (?:^|[\s(\[=:|,;~≈<>"“‘`]) [*_']{{0,3}} ) . )?
    (?: (?:\b[A-Z]{{1,2}})? \p{{Sc}} {_MINUS}? )?
    (?: (?<![\w.)]) \. )? (?=\d)
)"""
_SUFFIX = r"(?: (?<=\d) (?: [%‰] | \p{Sc}(?!\d) | °[CF]?\b | ° ) | (?<=\b[CF]) (?: \+\+ | \# ) )"
_DOTTED = rf"{_PART} (?:[.-]{_PART})*+"
_URL = rf"""
    (?: (?i: [a-z]{{2,12}}:// | www\. ) | (?:[A-Za-z\d-]{{1,63}}\.){{1,4}}[a-z]{{2,6}}/ )
    {_IN_URL}+ (?<![.:?!';*])
"""
_EMAIL = rf"(?=[\w.+%'-]{{1,64}}@) {_PART} (?:[.+%'-]{_PART})*+ @ (?!\d+\.\d) {_DOTTED}"
_PATH = rf"""(?<![^\s(`'"=:]) (?: ~ | \.\.? | [A-Z]: )? (?: [/\\] \.? {_DOTTED} )++"""
_FILE = r"(?: [\w.-]{1,60}+ / ){1,20} \w[\w-]{0,60}+ (?:\.[a-z]\w{0,5})++ \b"
_IPV6 = (
    r"(?= [\da-f:]{0,35} :: | (?:[\da-f]{1,4}:){7} ) (?: [\da-f]{1,4} ::? ){1,7} [\da-f]{1,4} \b"
)
_OPTION = r"""(?<![^\s(`'"]) --[a-z] [\w-]*+"""
_MAC_ADDRESS = r"(?: [\da-fA-F]{2} : ){5} [\da-fA-F]{2} \b"
_IBAN = r"[A-Z]{2}\d\d (?: \ (?=[A-Z]{0,3}\d|[A-Z]{4}\ \d) [A-Z\d]{2,4}\b ){3,8}"
_PHONE = r"""
    (?<![\w.,:/-]) (?:
        (?: \+\d{1,3} (?:\ ?\(\d{1,4}\))? | \(\d{2,5}\) | 0[1-9]\d{1,3}+ )
        (?= (?:[ .-]?\d){6} ) (?! \ \d{4}-\d\d- )
        (?: [ .-]? (?! (?<=\d{3}\ ) \d\d?\ \p{L} ) \d{1,8} (?![\w:/%]|[.,]\d{1,2}\b) ){1,5}
      | (?<!\d\ ) [2-9]\d\d\ \d{3}\ \d{4} (?![\w:/%]|[.,\ ]\d)
    )
"""
_NUMBER_CODE_OR_NAME = rf"{_PREFIX}? {_PART} (?: {_JOIN} {_PART} )*+ {_SUFFIX}?"
# Most text is plain words, and passing over them at once is quicker.
_PLAIN = r"(?: [A-Za-z]*+ [,.:]? \s | \d{1,2} [,.]? \s (?!\d) )++ (*SKIP)(*FAIL)"
_ADDRESSES = _URL, _EMAIL, _PATH, _FILE, _MAC_ADDRESS, _IPV6
_VALUE = regex.compile(
    "|".join([_PLAIN, *_ADDRESSES, _OPTION, _IBAN, _PHONE, _NUMBER_CODE_OR_NAME]),
    regex.VERBOSE | regex.VERSION1,
)


def value_offsets(corpus: Corpus) -> tuple[Integers, Integers]:
    """Returns, for each passage word, the character offsets of an answer that starts or ends there.
    They are the word's own, or those of the whole value if the word is part of one."""
    starts, ends = corpus.starts.copy(), corpus.ends.copy()
    for text, base, length in zip(
        corpus.passage_texts, *(x.tolist() for x in corpus.passages), strict=True
    ):
        # A match of only letters and digits is a single word.
        found = [
            (offset + x.start(), offset + x.end())
            for offset, block in blocks_of(text)
            for x in _VALUE.finditer(block, concurrent=False)
            if not (x[0].isascii() and x[0].isalnum())
        ]
        if not found:
            continue
        own_starts, own_ends = starts[base : base + length], ends[base : base + length]
        value_starts, value_ends = zip(*found, strict=True)
        firsts = own_ends.searchsorted(value_starts, "right").tolist()
        for first, end in zip(firsts, own_starts.searchsorted(value_ends).tolist(), strict=True):
            if end - first > 1:
                own_starts[first:end], own_ends[first:end] = own_starts[first], own_ends[end - 1]
    return starts, ends
