"""What every plot shares: colours, plain text, and scanpy's `show` and `ax` conventions."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import matplotlib.pyplot as plt
import pandas as pd
import scanpy as sc
from anndata import AnnData
from matplotlib.axes import Axes

T = TypeVar("T")

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")
# Then Tol's muted colours. No longer palette is safe.
_LONG_PALETTE = (*PALETTE, "#332288", "#DDCC77", "#117733", "#882255", "#44AA99", "#999933", "#AA4499", "#88CCEE")


def axes_for(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """Return the user's axes, or those of a new figure of `size` inches."""
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def finish(drawn: T, show: bool | None) -> T | None:
    """Show the figure and return nothing, or return what was drawn."""
    if sc.settings.autoshow if show is None else show:
        plt.show()
        return None
    return drawn


def plain(text: Any) -> str:
    """Keep matplotlib from reading a user's name as mathematics."""
    return str(text).replace("$", r"\$")


def colours_of(adata: AnnData, column: str, names: Sequence[str]) -> dict[str, Any]:
    """Return a colour for each label: the object's own where scanpy has stored them."""
    palette = _LONG_PALETTE if len(names) <= len(_LONG_PALETTE) else sc.pl.palettes.default_102
    colours = {name: palette[number % len(palette)] for number, name in enumerate(names)}
    stored = adata.uns.get(f"{column}_colors")
    if stored is not None and column in adata.obs and isinstance(adata.obs[column].dtype, pd.CategoricalDtype):
        colours |= dict(zip(map(str, adata.obs[column].cat.categories), stored, strict=False))
    return {name: colours[name] for name in names}


def grid_for(ax: Axes | None, n: int, ncols: int, size: tuple[float, float], **shared: Any) -> list[Axes]:
    """Return `n` axes of `size` inches each, in rows of `ncols`. The user's `ax` serves if there is just one."""
    if ax is not None:
        if n > 1:
            raise ValueError(f"`ax` holds one plot, and this call draws {n}. Leave it out, or draw one at a time.")
        return [ax]
    ncols = min(ncols, n)
    nrows = -(-n // ncols)
    figure, axes = plt.subplots(
        nrows, ncols, figsize=(size[0] * ncols, size[1] * nrows), layout="constrained", squeeze=False, **shared
    )
    for spare in axes.ravel()[n:]:
        figure.delaxes(spare)
    return list(axes.ravel()[:n])


def inches_of(names: Iterable[Any], fontsize: float) -> float:
    """Estimate the room that the longest of some labels takes."""
    return 0.0085 * fontsize * max((len(str(name)) for name in names), default=0)


def name_square(ax: Axes, names: Sequence[str], fontsize: float) -> None:
    """Label both axes of a square matrix."""
    labels = [plain(name) for name in names]
    ax.set_xticks(range(len(names)), labels, rotation=90, fontsize=fontsize)
    ax.set_yticks(range(len(names)), labels, fontsize=fontsize)
    ax.tick_params(length=2)
    ax.grid(False)
