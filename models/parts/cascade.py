"""Sentiment from the n-gram network, and where that is unsure of a review, from a fine-tuned encoder too."""

import numpy as np
from numpy.typing import NDArray

from models.manifest import GRAPH, TOKENIZER, Part
from models.parts.network import NgramNetwork
from models.scores import POSITIVE
from models.text.passages import Passages
from models.text.pieces import WordPieces
from reviewpulse.errors import require_extra


class EncoderCascade(NgramNetwork):
    """The encoder reads up to `pieces` word pieces of each review whose logit is within `reach` of 0."""

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        require_extra("accurate", "onnxruntime")
        import onnxruntime

        self.pieces = WordPieces(part.files[TOKENIZER])
        self._most, self._reach = int(part.options["pieces"]), float(part.options["reach"])
        self._weights = [float(part.options[name]) for name in ("first", "second", "shift")]
        options = onnxruntime.SessionOptions()
        # One thread: more cores are for more workers, and sums stay in one order.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(part.files[GRAPH], options, ["CPUExecutionProvider"])
            self.ask([self.pieces.largest_id] * self._most)
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise ValueError(f"its encoder doesn't run ({str(error).splitlines()[0]})") from None

    def ask(self, ids: list[int]) -> float:
        """The encoder's logit. Each text runs alone: 8-bit arithmetic takes its scale from its batch."""
        return float(self._session.run(None, {"ids": np.array(ids, np.int64)})[0].item())

    def opinions(self, passages: Passages, reviews: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.array([self.ask(self.pieces.of_review(passages.tokens, r, self._most)) for r in reviews])

    def reconsider(self, passages: Passages, logits: NDArray[np.float32], known: NDArray[np.bool_]) -> None:
        unsure = np.flatnonzero(known & (np.abs(logits[:, POSITIVE]) < self._reach))
        first, second, shift = self._weights
        logits[unsure, POSITIVE] = (
            first * logits[unsure, POSITIVE] + second * self.opinions(passages, unsure) + shift
        )
