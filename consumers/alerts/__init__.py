"""Alerts: a product, or the shop, whose recent rate is clearly below its own past."""

from consumers.alerts.watch import AlertWatch

__all__ = ["AlertWatch"]
