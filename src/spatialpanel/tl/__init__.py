"""Tools: design a panel, and judge it."""

from importlib import import_module
from typing import Any

__all__ = [
    "crowding",
    "design_panel",
    "enrich_panel",
    "evaluate_panel",
    "spatial_domains",
    "spatial_variability",
    "sweep_panel",
    "transfer_labels",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}._{name}"), name)
