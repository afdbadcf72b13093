"""The compiled tokeniser: the only code that reads a review's bytes. Linear in time on any bytes.

Indices in the hottest loops are made unsigned, which spares them the test for counting from the end.
"""

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled, helper, signed
from models.text.characters import (
    CAPITAL,
    DIGIT,
    INVISIBLE,
    KIND_SHIFT,
    LINE_END,
    MARK,
    OTHER_SCRIPT,
    PARAGRAPH_END,
    PICTURE,
    SMALL,
    SPACE,
    STOP_MARK,
    TABLE_SIZE,
)

# A token's shape. Those up to FOREIGN are words.
LOWER, CAPITALISED, UPPER, INITIAL, FOREIGN, NUMBER, LINK, STOP, PUNCTUATION, EMOJI = range(10)
SHAPES = 10
# What comes before a token. A field's first token has a PARAGRAPH gap.
TOUCHING, SPACED, LINE, PARAGRAPH = range(4)
# The tokeniser looks this far past a field's last character.
PADDING = 4

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Hashes = NDArray[np.uint64]

_PLAIN = np.array([byte < 0x80 and chr(byte) not in "&<" for byte in range(256)])
_CODE = (1 << KIND_SHIFT) - 1
# Hashes are unsigned, since the compiler may assume that signed numbers never overflow.
_SEED, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


def _hash(word: str) -> np.uint64:
    """FNV-1a over code points, as the kernel computes it."""
    value = int(_SEED)
    for character in word:
        value = (value ^ ord(character)) * int(_PRIME) % 2**64
    return np.uint64(value)


def word_hashes(words: str) -> tuple[np.uint64, ...]:
    """The hashes of plain lower-case tokens, with spaces between them, for use as constants."""
    return tuple(map(_hash, words.split()))


# "www" hashes as "ww", like any letter that is drawn out.
_NOT, _LINK, _WWW, _TWO_APOSTROPHES, _QUOTE = word_hashes("n't http:// ww '' \"")
_SCHEMES = word_hashes("http https")
_CLITICS = word_hashes("'s 'm 'd 're 've 'll")
_STARS = word_hashes("star stars ★ ★★ ☆ ☆☆ ⭐ ⭐⭐ 🌟 🌟🌟 ** /")
_STAR_WORDS = word_hashes("zero one two three four five ten half a and out of rating rated")


@helper
def _markup(data: Bytes, at: int, end: int, markup: Longs) -> tuple[int, int]:
    """The character that the entity or tag at `at` stands for and where it ends, or the `&` or `<` itself."""
    first = signed(data[at])
    i, name, code = at + 1, 0, -1
    if first == 38 and i < end and data[i] == 35:  # &#
        base = 16 if i + 1 < end and data[i + 1] | 32 == 120 else 10
        i += 2 if base == 16 else 1
        while i < end and name <= 0x10FFFF:
            digit = data[i] - 48 if data[i] <= 57 else (data[i] | 32) - 87 if data[i] >= 65 else -1
            if not 0 <= digit < base:
                break
            code = name = name * base + digit
            i += 1
    else:
        if first == 60 and i < end and data[i] == 47:  # </
            i += 1
        while i < end and name < 1 << 55 and (48 <= data[i] <= 57 or 97 <= data[i] | 32 <= 122):
            name = name << 8 | (data[i] | (32 if first == 60 else 0))
            i += 1
        name = -name if first == 60 else name
        low, high = 0, markup.shape[1] - 1
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if markup[0, middle] < name else (low, middle)
        if markup[0, low] == name:
            code = markup[1, low]
    if first == 38:
        return (code, i + 1) if 0 <= code <= 0x10FFFF and i < end and data[i] == 59 else (first, at + 1)
    # Words after a tag's name are attributes only if there is an `=`: "<a real bargain>" is text.
    words = attributes = False
    while code >= 0 and i < end and data[i] != 60:
        if data[i] == 62:
            return (code, i + 1) if attributes or not words else (first, at + 1)
        attributes |= data[i] == 61
        words |= data[i] > 47
        i += 1
    return first, at + 1


@helper
def _decode(data: Bytes, at: int, end: int, table: Ints, markup: Longs, text: Ints, places: Ints) -> int:
    """Fill `text` with a field's visible characters, and `places` with the code point where each starts."""
    count = place = 0
    while at < end:
        code = signed(data[np.uint64(at)])
        places[np.uint64(count)] = place
        place += 1
        if _PLAIN[code]:
            text[np.uint64(count)] = table[code]
            count += 1
            at += 1
            continue
        if code < 0x80:
            code, after = _markup(data, at, end, markup)
            for i in range(at + 1, after):
                place += data[i] & 0xC0 != 0x80
            at = after
        else:
            code &= 0x1F if code < 0xE0 else 0x0F if code < 0xF0 else 0x07
            at += 1
            while at < end and data[at] & 0xC0 == 0x80:
                code = (code << 6 | (data[at] & 0x3F)) & 0x1FFFFF
                at += 1
        if 0xFF01 <= code <= 0xFF5E:  # full-width ASCII
            code -= 0xFEE0
        if code < TABLE_SIZE:
            character = signed(table[code])
        elif 0xFE00 <= code <= 0xFE0F or code == 0xFEFF or 0x1F3FB <= code <= 0x1F3FF or code >= 0xE0000:
            character = INVISIBLE << KIND_SHIFT  # emoji styles and skin tones
        elif 0x1F000 <= code < 0x20000:
            character = PICTURE << KIND_SHIFT | code
        else:
            character = (
                MARK if 0xD800 <= code < 0xF900 or code == 0xFFFD else OTHER_SCRIPT
            ) << KIND_SHIFT | code
        if character >> KIND_SHIFT != INVISIBLE:
            text[count] = character
            count += 1
    for i in range(count, count + PADDING):
        text[i], places[i] = SPACE, place
    return count


@helper
def _only_stars(hashes: Hashes, shapes: Bytes, first: int, end: int) -> bool:
    """Whether these tokens say no more than "Five Stars", "4.5/5" or "★★★★☆"."""
    stars = False
    for i in range(first, end):
        if hashes[i] in _STARS:
            stars = True
        elif shapes[i] not in (NUMBER, STOP, PUNCTUATION) and hashes[i] not in _STAR_WORDS:
            return False
    return stars


@compiled
def find_tokens(
    data: Bytes,
    offsets: Longs,
    titled: bool,
    table: Ints,
    markup: Longs,
    text: Ints,
    places: Ints,
    hashes: Hashes,
    starts: Ints,
    ends: Ints,
    shapes: Bytes,
    gaps: Bytes,
    field_offsets: Longs,
) -> None:
    """Fill the last six arrays. `text` and `places` are scratch, PADDING longer than the longest field."""
    count = field_offsets[0] = 0
    for field in range(len(offsets) - 1):
        length = _decode(data, offsets[field], offsets[field + 1], table, markup, text, places)
        i, gap = 0, PARAGRAPH
        while i < length:
            kind = text[np.uint64(i)] >> KIND_SHIFT
            if kind <= PARAGRAPH_END:
                if kind == SPACE:
                    gap = gap if gap else SPACED
                else:
                    gap = LINE if kind == LINE_END and gap < LINE else PARAGRAPH
                i += 1
                continue
            first, value, stem = i, _SEED, _SEED
            if kind >= SMALL:
                capitals, previous, before = 0, -1, -1
                while True:
                    here, code = text[np.uint64(i)] >> KIND_SHIFT, text[np.uint64(i)] & _CODE
                    # A point or comma between digits stays in its number.
                    if here < SMALL and not (
                        (code == 46 or code == 44)
                        and text[i - 1] >> KIND_SHIFT == DIGIT
                        and text[i + 1] >> KIND_SHIFT == DIGIT
                    ):
                        break
                    # "sooooo" is "soo".
                    if (code ^ previous) | (code ^ before) or here == DIGIT:
                        stem, value = value, (value ^ np.uint64(code)) * _PRIME
                    capitals += here == CAPITAL
                    previous, before = code, previous
                    i += 1
                shape = LOWER if kind == SMALL else NUMBER if kind == DIGIT else FOREIGN
                if kind == CAPITAL:
                    shape = INITIAL if i - first == 1 else UPPER if capitals == i - first else CAPITALISED
                if (value == _WWW and code == 46) or (code == 58 and value in _SCHEMES):
                    word_end = i
                    while text[i] >> KIND_SHIFT > PARAGRAPH_END:
                        i += 1
                    while i > word_end and text[i - 1] >> KIND_SHIFT < SMALL and text[i - 1] & _CODE != 47:
                        i -= 1
                    value, shape = _LINK, LINK
                elif (
                    code == 39
                    and previous == 110
                    and text[i + 1] & _CODE == 116
                    and text[i + 2] >> KIND_SHIFT < SMALL
                ):
                    # "isn't" is "is" and "n't", as in text that comes already tokenised.
                    if i - first > 1:
                        i, value = i - 1, stem
                    else:
                        i, value, shape = i + 2, _NOT, LOWER
            else:
                code = text[i] & _CODE
                value = (value ^ np.uint64(code)) * _PRIME
                shape = STOP if kind == STOP_MARK else PUNCTUATION if kind == MARK else EMOJI
                i += 1
                if text[i] == text[first]:
                    # "!!!!" is "!!".
                    value = (value ^ np.uint64(code)) * _PRIME
                    value = _QUOTE if value == _TWO_APOSTROPHES else value
                    while text[i] == text[first]:
                        i += 1
                elif code == 39:
                    after, clitic = i, value
                    while after < i + 3 and text[after] >> KIND_SHIFT >= SMALL:
                        clitic = (clitic ^ np.uint64(text[after] & _CODE)) * _PRIME
                        after += 1
                    if clitic in _CLITICS:
                        i, value, shape = after, clitic, LOWER
            hashes[count], shapes[count], gaps[count] = value, shape, gap
            starts[count], ends[count] = places[first], places[i]
            count += 1
            # Whether a space follows is hard to predict, so it is skipped without a branch.
            gap = signed(text[np.uint64(i)] >> KIND_SHIFT == SPACE)
            i += gap
        if titled and field % 2 == 0 and _only_stars(hashes, shapes, field_offsets[field], count):
            count = field_offsets[field]
        field_offsets[field + 1] = count
