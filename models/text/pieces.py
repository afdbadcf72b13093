"""Our tokens as the word pieces that a pretrained encoder reads, in training and in serving alike."""

import numpy as np

from models.text.tokens import Tokens
from reviewpulse.errors import require_extra

# Of a long text the encoder reads the opening and the close, which is where the verdict usually is.
_OPENING_SHARE = 0.55
_LONGEST_WORD = 30


class WordPieces:
    def __init__(self, definition: bytes) -> None:
        require_extra("accurate", "tokenizers")
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_str(definition.decode()).compile()
        self.largest_id: int = self._tokenizer.get_vocab_size() - 1

    def of_review(self, tokens: Tokens, review: int, most: int) -> list[int]:
        title, text, end = tokens.field_offsets[2 * review : 2 * review + 3]
        return self.of_span(tokens, title, end, most, text - title)

    def of_span(self, tokens: Tokens, start: int, end: int, most: int, in_title: int = 0) -> list[int]:
        """At most `most` ids for the tokens from `start` up to `end`, the first `in_title` being a title."""
        chosen = np.arange(start, end)
        words = tokens.spell(np.delete(chosen, np.s_[most:-most]))
        if 0 < in_title < min(most, len(words)):
            words.insert(in_title, ":")
        text = " ".join(word[:_LONGEST_WORD] for word in words).replace("’", "'").replace(" n't", "n't")
        ids: list[int] = self._tokenizer.encode(
            text.encode(errors="ignore").decode(), encode_special_tokens=True, padding=None, truncation=None
        ).ids
        opening = int(most * _OPENING_SHARE)
        return ids if len(ids) <= most else ids[:opening] + ids[opening - most :]
