"""Edited prose roughened into the way that people write reviews, with its sentence boundaries kept."""

import re
from random import Random

from batch.fast.labelled import Paragraph

_ENDINGS = "!|!!!|...|..|….|!?| :)| :(|. :)|! :-)| 👍|😍😍|. 😡|! ❤️| 😞| 😊| 🔥🔥| 👎|🙂| 💔| 😂| ⭐"
_BREAKS = ("<br />", "\n", " <br>", "\r\n")
_BULLETS = ("- ", "* ", "• ", "{}. ", "{}) ", "-", "+ ")
# Model-written things that look as if they end a sentence, and don't.
_ASIDES = (
    "$19.99|v2.1|DSC-W55|amazon.com|Amazon.com|BestBuy.com|No. 2|3.5 mm|12 oz.|5 lbs.|2 ft.|6 in.|10 min.|"
    "approx.|vs.|vs. Nikon|Dr. Brown|Dr. Oz|Mr. Coffee|Mr. King|Mrs. Meyer|Ms. Jones|St. John|Mt. Hood|"
    "Prof. Lee|Jr.|Bros.|J. K. Rowling|C.S. Lewis|John F. Smith|U.S.|U.K.|e.g.|i.e.|etc.|etc.,|Inc.|Co.|"
    "esp.|incl.|Jan. 5|Dec. 2019|5 p.m.|9 a.m.|p. 12|vol. 2|.5|f/2.8|file.pdf|me@example.com|(really!)|"
    "(why?)|Yahoo!|❤️|👍|💯|🔥"
)


def roughen(paragraph: Paragraph, random: Random) -> Paragraph:
    """A copy in one writer's habits, drawn at random."""

    def habit(chance: float, rate: float = 1) -> float:
        return rate if random.random() < chance else 0

    small, shouting, spaced, wrapped, listed = habit(0.15), habit(0.04), habit(0.1), habit(0.015), habit(0.07)
    unstopped, lively, glued, broken = habit(0.25, 0.6), habit(0.3, 0.6), habit(0.3, 0.6), habit(0.25, 0.6)
    bullet = random.choice(_BULLETS)
    text, spans = "", []
    for number, (start, end) in enumerate(paragraph.sentences, 1):
        sentence = paragraph.text[start:end]
        if random.random() < 0.1:
            sentence = re.sub(
                r" (?=[a-z]{4,} [a-z])", f" {random.choice(_ASIDES.split('|'))} ", sentence, count=1
            )
        if sentence.endswith(".") and random.random() < lively:
            sentence = sentence[:-1] + random.choice(_ENDINGS.split("|"))
        elif (broken or not (small or shouting)) and random.random() < max(unstopped, listed / 2):
            sentence = sentence.rstrip(".") or sentence
        if spaced:
            sentence = re.sub(r"(?<=\w)([,;:!?)]|\.+$)", r" \1", sentence)
        if wrapped:
            sentence = re.sub(r"(.{40,}?) (?=[a-z])", "\\1\n", sentence)
        sentence = sentence.lower() if small else sentence.upper() if shouting else sentence
        if listed:
            sentence = bullet.format(number) + sentence
        if text and random.random() < max(broken, listed * 0.7):
            text += random.choice(_BREAKS)
        elif text and not (text[-1] in ".!?" and sentence[:1].isalpha() and random.random() < glued):
            text += " "
        spans.append((len(text), len(text) + len(sentence)))
        text += sentence
    return Paragraph(text, spans, paragraph.genre)
