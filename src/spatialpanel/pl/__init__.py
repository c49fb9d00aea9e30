"""Plots."""

from importlib import import_module
from typing import Any

__all__ = [
    "comparison",
    "confusion_matrix",
    "crowding",
    "domains",
    "dotplot",
    "embedding",
    "enrichment",
    "heatmap",
    "redundancy",
    "scores",
    "spatial",
    "tradeoff",
    "training",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}._{name}"), name)
