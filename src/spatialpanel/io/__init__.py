"""Read gene lists as people save them, and write what an order needs."""

from importlib import import_module
from typing import Any

__all__ = [
    "read_complexes",
    "read_genes",
    "read_markers",
    "read_priorities",
    "write_panel",
    "write_reference",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}._{name}"), name)


def __dir__() -> list[str]:
    return __all__
