"""Training settings. Free of torch and numpy, so that importing the package stays cheap."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

from spatialpanel._checks import check_number

_ALL_CELLS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What both methods share. The fields are described in :class:`GistSettings`."""

    max_cells: int = 6000
    max_cells_per_type: int = _ALL_CELLS
    screen: bool = True
    n_variable_genes: int | None = 450
    regress_out: bool = False
    assay_noise: float = 2.0
    n_components: int | None = 30
    warm_start: bool = True
    refine: bool = True
    hidden: tuple[int, ...] = (32, 16)
    steps: int = 200
    epochs: int | None = None
    batch_size: int = 256
    oversample_rare: bool = True
    learning_rate: float = 1e-2
    log_losses: bool = True
    l0: float = 0.01
    l1: float = 0.01
    gamma: float = 0.5

    def __post_init__(self) -> None:
        for field in fields(self):
            value, name = getattr(self, field.name), f"settings.{field.name}"
            if field.type is float:
                check_number(name, value, 0, 1e6)
            elif field.type is int or (field.type == int | None and value is not None):
                check_number(name, value, 1, _ALL_CELLS, whole=True)
            elif field.type is bool and value not in (True, False):
                raise TypeError(f"`{name}` must be True or False, not {value!r}.")
            elif field.type == tuple[int, ...]:
                if not isinstance(value, tuple | list):
                    raise TypeError(f"`{name}` must list the layers' widths, such as [32, 16], not {value!r}.")
                for width in value or [None]:
                    check_number(f"each width in {name}", width, 1, 10_000, whole=True)

    @classmethod
    def _as_published(cls, **paper: Any) -> Self:
        additions_off = cls(
            max_cells=100_000,
            screen=False,
            assay_noise=0.0,
            warm_start=False,
            refine=False,
            oversample_rare=False,
            log_losses=False,
            batch_size=64,
            learning_rate=1e-3,
        )
        return replace(additions_off, **paper)


@dataclass(frozen=True, kw_only=True)
class GistSettings(Settings):
    """Training settings of scGIST. The defaults are the fast path; :meth:`published` gives the paper's.

    Parameters
    ----------
    max_cells
        Size of the balanced sample that is trained on. Each type keeps at least 50 cells, or all it has.
    max_cells_per_type
        Most cells of one type in that sample.
    screen
        Add the genes that best separate each pair of types to the candidates, and rank variable genes by variance.
        If `False`, the candidates are scanpy's highly variable genes.
    n_variable_genes
        Variable genes among the candidates. `None` uses scanpy's default cut-offs.
    regress_out
        Regress depth and mitochondrial share out of each gene.
    assay_noise
        Tell types apart from `log1p(counts)`, as an assay that has no whole-cell total must, under noise of this many
        times the standard deviation that losing half the molecules adds. 0 uses log-normalised values without noise.
    n_components
        Principal components that stand for the transcriptome's variation. `None` uses the candidates themselves.
    warm_start
        Start from a shortlist made by closed-form greedy selection.
    refine
        After training, swap genes where the closed form finds a clear gain.
    hidden
        Widths of the ReLU layers.
    steps, epochs
        Length of training. `epochs`, if given, is used in place of `steps`.
    batch_size, learning_rate
        Of Adam.
    oversample_rare
        Draw cells of a type in proportion to the square root of its size; the loss supplies the rest of the balance.
    log_losses
        Minimise the logarithms of the data terms, so that their balance holds at every panel size.
    l0, l1, alpha, gamma
        Weights of the gate regulariser, the dense layers' squared L2 norm, the size term and the complex term. The
        paper's beta is `priority_weight`.
    prune
        Drop the weakest genes during training.

    Examples
    --------
    >>> sp.tl.design_panel(adata, n_genes=60, settings=sp.GistSettings(steps=1000))
    """

    alpha: float = 1.5
    prune: bool = True

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """Return the settings of the scGIST paper, with any `changes`."""
        paper = cls._as_published(
            max_cells_per_type=1000, n_variable_genes=None, regress_out=True, epochs=200, prune=False, l0=0.01, l1=0.01
        )
        return replace(paper, **changes)


@dataclass(frozen=True, kw_only=True)
class GpdSettings(Settings):
    """Training settings of scGPD. The defaults are the fast path; :meth:`published` gives the paper's.

    The fields that :class:`GistSettings` also has mean the same here, and apply to the second stage.

    Parameters
    ----------
    correlation
        Of the first stage's gates: `"cscore"`, `None` for independent gates, a DataFrame indexed by gene on both
        axes, or an array in the order of `var_names`.
    loss
        Of the second stage. `"auto"` follows `groupby`, `target` and `variation_weight`; `"cross_entropy"` and
        `"reconstruction"` use that term alone. A function `loss(prediction, target)` of two cells x columns tensors
        gets the values of `design_panel`'s `target` as they are stored, and returns a scalar tensor. The closed form
        cannot follow such a function, so `warm_start` and `refine` are then off.
    pool_size
        Genes that pass the first stage; at least twice the panel's size.
    pool_hidden, pool_dropout, pool_steps, pool_epochs
        The first stage's network and length.
    copula_rank
        Factors that stand for the correlation matrix. `None` keeps them all.
    cells_per_mask
        Cells of a batch that share one draw of the gates.
    initial_gate
        Probability that a first-stage gate starts open.
    first_temperature, last_temperature
        Of the Concrete distributions, falling geometrically.
    linear_head
        Predict components and `target` linearly from the panel. If `False`, from the last hidden layer.

    Examples
    --------
    >>> sp.tl.design_panel(adata, method="gpd", settings=sp.GpdSettings(correlation=None))
    """

    correlation: Any = "cscore"
    loss: Literal["auto", "cross_entropy", "reconstruction"] | Callable[..., Any] = "auto"
    hidden: tuple[int, ...] = (32, 32)
    steps: int = 300
    pool_size: int = 500
    pool_hidden: tuple[int, ...] = (64,)
    pool_dropout: float = 0.0
    pool_steps: int = 120
    pool_epochs: int | None = None
    copula_rank: int | None = 32
    cells_per_mask: int = 64
    initial_gate: float = 0.9
    first_temperature: float = 1.0
    last_temperature: float = 0.1
    linear_head: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("settings.pool_dropout", self.pool_dropout, 0, 0.99)
        check_number("settings.initial_gate", self.initial_gate, 0.01, 0.99)
        check_number("settings.last_temperature", self.last_temperature, 1e-3, self.first_temperature)
        if not callable(self.loss) and self.loss not in ("auto", "cross_entropy", "reconstruction"):
            raise ValueError(
                f"`settings.loss` must be 'auto', 'cross_entropy', 'reconstruction' or a function, not {self.loss!r}."
            )
        named = self.correlation is None or (isinstance(self.correlation, str) and self.correlation == "cscore")
        if not named and not hasattr(self.correlation, "shape"):
            raise ValueError("`settings.correlation` must be 'cscore', None, a DataFrame or an array.")

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """Return the settings of the scGPD paper, with any `changes`."""
        paper = cls._as_published(
            n_variable_genes=5000,
            n_components=None,
            epochs=280,
            l1=0.0,
            pool_hidden=(128, 128),
            pool_dropout=0.5,
            pool_epochs=150,
            copula_rank=None,
            cells_per_mask=1,
            first_temperature=10.0,
            last_temperature=0.01,
            linear_head=False,
        )
        return replace(paper, **changes)
