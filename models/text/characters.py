"""What each character is to the tokeniser: its kind, and the plain lower-case character it stands for."""

import unicodedata
from html.entities import name2codepoint

import numpy as np
from numpy.typing import NDArray

SPACE, LINE_END, PARAGRAPH_END, STOP_MARK, MARK, PICTURE, SMALL, CAPITAL, DIGIT, OTHER_SCRIPT = range(10)
INVISIBLE = 10
KIND_SHIFT = 24
# Above this come ideographs, private use and emoji, which the tokeniser tells apart by range.
TABLE_SIZE = 0x3100

_LOOK_ALIKES = {
    "'": "`´‘’‚‛′ʼ\x91\x92",
    '"': "“”„‟″«»\x93\x94",
    "-": "‐‑‒–—―−\x96\x97",
    ".": "。।",
    "…": "\x85",
    ",": "、",
}
_BREAKS = {"\n": LINE_END, "\u2028": LINE_END, "\u2029": PARAGRAPH_END, "\f": PARAGRAPH_END}
_BLOCK_TAGS = "p div li ul ol tr hr h1 h2 h3 h4 h5 h6 table"
_INLINE_TAGS = "a b i u s em strong span font img td th sub sup small big center"


def _kind(character: str) -> int:
    # The frozen Unicode tables, so that a newer Python gives the same scores.
    category = unicodedata.ucd_3_2_0.category(character)
    if character in _BREAKS:
        return _BREAKS[character]
    if character in ".!?…":
        return STOP_MARK
    if category[0] == "M" or category == "Cf" or character == "\u200b":
        return INVISIBLE
    if category[0] == "Z" or category == "Cc":
        return SPACE
    if category[0] == "L":
        latin = character < "\u0250" or "\u1e00" <= character < "\u1f00"
        return OTHER_SCRIPT if not latin else CAPITAL if category == "Lu" else SMALL
    if category == "Nd":
        return DIGIT
    return PICTURE if category in ("So", "Cn") and character > "\u2300" else MARK


def _character_table() -> NDArray[np.int32]:
    plain = {alike: character for character, alikes in _LOOK_ALIKES.items() for alike in alikes}
    characters = [plain.get(character, character) for character in map(chr, range(TABLE_SIZE))]
    return np.array([_kind(c) << KIND_SHIFT | ord(c.lower()[0]) for c in characters], np.int32)


def _markup_table() -> NDArray[np.int64]:
    """Two rows: the sorted names of entities and (negated) of tags, and the character each stands for."""
    tags = {"br": "\n"} | dict.fromkeys(_BLOCK_TAGS.split(), "\f") | dict.fromkeys(_INLINE_TAGS.split(), " ")
    entries = {int.from_bytes(name.encode()): code for name, code in (name2codepoint | {"apos": 39}).items()}
    entries |= {-int.from_bytes(name.encode()): ord(character) for name, character in tags.items()}
    return np.array(sorted(entries.items()), np.int64).T.copy()


CHARACTERS = _character_table()
MARKUP = _markup_table()
