"""The name of every key."""

from reviewpulse.errors import ServiceError

LAYOUT = 1

# The shop as a whole is kept like a product. No product has this id.
SHOP = ""


class Keys:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.meta = f"{prefix}:meta"
        self.labels = f"{prefix}:labels"
        self.checkpoints = f"{prefix}:checkpoints"
        self.ends = f"{prefix}:ends"
        self.products = f"{prefix}:products"
        self.names = f"{prefix}:names"
        self.due = f"{prefix}:due"
        self.changed = f"{prefix}:changed"

    def of(self, product_id: str, part: str) -> str:
        """One of a product's own keys. "p:" keeps the hash tag from being empty, so ids need no escaping."""
        return f"{self.prefix}:{{p:{product_id}}}:{part}" if product_id else f"{self.prefix}:{{shop}}:{part}"

    def ranking(self, order: str, window: str) -> str:
        return f"{self.prefix}:{order}:{window}"


def partition_field(topic: str, topic_id: str, partition: int) -> str:
    """A partition's field in `checkpoints` and `ends`."""
    return f"{topic}/{topic_id}/{partition}"


def check_layout(stored: bytes | None) -> None:
    if stored is not None and int(stored) != LAYOUT:
        raise ServiceError(
            f"These Redis keys have layout {int(stored)}, and this reviewpulse knows layout {LAYOUT}. "
            "Upgrade it, or use another prefix."
        )
