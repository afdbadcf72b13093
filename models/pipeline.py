"""A model put together from its parts."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.compiling import compiled
from models.manifest import Classifier, LanguageCheck, Part, SecondOpinion, Splitter
from models.parts.kinds import KINDS
from models.scores import MAX_ASPECTS, NEGATIVE, NEUTRAL, NO_TOPIC, POSITIVE, SENTIMENTS, UNSCORED, Scores
from models.text.clauses import cut_clauses
from models.text.passages import Passages
from models.text.tokens import Tokens, tokenise_reviews
from reviewpulse.review import Review

# A clause overrules its sentence only if its best logit leads by this much.
_CLEAR_MARGIN = 0.5


def serve_part(role: str, part: Part) -> Any:
    """The object that does `role` with this part. Raises ValueError if it can't."""
    server, roles = KINDS.get(part.kind, ("", ()))
    if role not in roles:
        raise ValueError(f"this release knows no {role} part of the kind '{part.kind}'")
    try:
        return resolve_name(server)(part)
    except (KeyError, TypeError) as error:
        raise ValueError(f"the options of its {role} part are wrong ({error})") from None


class Pipeline:
    """The `Model` that every bundle is served by."""

    def __init__(self, version: str, parts: Mapping[str, Part]) -> None:
        self.version = version
        self.parts = parts
        self.topics = parts["topic"].labels
        self.aspects = parts["aspects"].labels
        if parts["sentiment"].labels not in (SENTIMENTS[:2], SENTIMENTS[:3]):
            raise ValueError("its sentiment labels must be negative, positive and optionally neutral")
        if not 0 < len(self.topics) < 2**15 or len(self.aspects) > MAX_ASPECTS:
            raise ValueError(f"it must have 1 to 32,767 topics, and at most {MAX_ASPECTS} aspects")
        self.splitter: Splitter = serve_part("boundaries", parts["boundaries"])
        self.language: LanguageCheck = serve_part("language", parts["language"])
        self.classifiers: dict[str, Classifier] = {
            role: serve_part(role, parts[role]) for role in ("sentiment", "topic", "aspects")
        }
        sentiment = self.classifiers["sentiment"]
        self._second_opinion = sentiment if isinstance(sentiment, SecondOpinion) else None

    def split(self, tokens: Tokens) -> Passages:
        return Passages(tokens, self.splitter.split(tokens))

    def score(self, reviews: Sequence[Review]) -> Scores:
        return self.score_tokens(tokenise_reviews(reviews))

    def score_tokens(self, tokens: Tokens) -> Scores:
        """Scores from `tokenise_reviews` or `tokenise_arrow`."""
        passages = self.split(tokens)
        known = self.language.knows(passages) & (np.diff(passages.review_sentences) > 0)
        known_sentences = known[passages.sentence_review]
        sentiment, topic, aspects = (part.classify(passages) for part in self.classifiers.values())
        if self._second_opinion:
            self._second_opinion.reconsider(passages, sentiment.reviews, known)
        masks = _masks(aspects.sentences) * known_sentences
        return Scores(
            *_decide(sentiment.reviews[:, :NEUTRAL], topic.reviews, known),
            passages.review_sentences,
            passages.sentence_field,
            tokens.starts[passages.sentence_tokens[:-1]],
            tokens.ends[passages.sentence_tokens[1:] - 1],
            *_decide(sentiment.sentences, topic.sentences, known_sentences),
            masks,
            *self._clause_verdicts(passages, masks),
        )

    def _clause_verdicts(
        self, passages: Passages, masks: NDArray[np.uint64]
    ) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """ "Awful battery, but I love the look" faults one aspect and praises another."""
        sentences, clauses = cut_clauses(passages, np.flatnonzero(masks))
        praises, faults = np.zeros((2, len(masks)), np.uint64)
        if not len(sentences):
            return praises, faults
        logits = self.classifiers["sentiment"].classify(clauses).sentences
        mentioned = _masks(self.classifiers["aspects"].classify(clauses).sentences)
        owners = sentences[clauses.sentence_review]
        for verdicts, label in ((praises, POSITIVE), (faults, NEGATIVE)):
            clear = logits[:, label] - np.delete(logits, label, axis=1).max(axis=1) > _CLEAR_MARGIN
            np.bitwise_or.at(verdicts, owners[clear], mentioned[clear])
        return praises & masks & ~faults, faults & masks & ~praises


def _masks(logits: NDArray[np.float32]) -> NDArray[np.uint64]:
    masks = np.zeros(len(logits), np.uint64)
    _set_bits(np.ascontiguousarray(logits, np.float32), masks)
    return masks


def _decide(
    sentiment: NDArray[np.float32], topic: NDArray[np.float32], known: NDArray[np.bool_]
) -> tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.int16]]:
    labels, probabilities = np.empty(len(known), np.uint8), np.empty(len(known), np.float32)
    _choose_sentiments(np.ascontiguousarray(sentiment, np.float32), known, labels, probabilities)
    return labels, probabilities, np.where(known, topic.argmax(axis=1), NO_TOPIC).astype(np.int16)


@compiled
def _choose_sentiments(
    logits: NDArray[np.float32],
    known: NDArray[np.bool_],
    labels: NDArray[np.uint8],
    probabilities: NDArray[np.float32],
) -> None:
    for i in range(len(known)):
        lean = np.float64(logits[i, POSITIVE]) - logits[i, NEGATIVE]
        label = POSITIVE if lean >= 0 else NEGATIVE
        if logits.shape[1] > NEUTRAL and logits[i, NEUTRAL] > logits[i, label]:
            label = NEUTRAL
        labels[i] = label if known[i] else UNSCORED
        probabilities[i] = 1 / (1 + np.exp(-lean)) if known[i] else np.nan


@compiled
def _set_bits(logits: NDArray[np.float32], masks: NDArray[np.uint64]) -> None:
    for i in range(len(masks)):
        for bit in range(logits.shape[1]):
            masks[i] |= np.uint64(logits[i, bit] > 0) << np.uint64(bit)
