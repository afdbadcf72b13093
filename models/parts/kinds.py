"""The class that serves each kind of part, and the roles that it may take. Only those in use are imported.

Each class is made from a `Part`, and raises ValueError if the part is malformed.
"""

_CLASSIFIER = ("sentiment", "topic", "aspects")

KINDS: dict[str, tuple[str, tuple[str, ...]]] = {
    "gap-linear": ("models.parts.gaps:GapSplitter", ("boundaries",)),
    "word-evidence": ("models.parts.language:WordEvidence", ("language",)),
    "ngram-linear": ("models.parts.linear:NgramLinear", _CLASSIFIER),
    "ngram-network": ("models.parts.network:NgramNetwork", ("sentiment",)),
    "encoder-cascade": ("models.parts.cascade:EncoderCascade", ("sentiment",)),
    "bag-dense": ("models.parts.dense:DenseNetwork", ("sentiment",)),
    "naive-bayes": ("models.parts.bayes:NaiveBayes", ("sentiment", "topic")),
    "boundary-forest": ("models.parts.forest:ForestSplitter", ("boundaries",)),
}
