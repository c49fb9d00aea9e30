from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from spatialpanel._checks import check_number
from spatialpanel._constraints.wishes import resolve_wishes
from spatialpanel._evaluation.baselines import ALL_GENES, resolve_baselines
from spatialpanel._evaluation.contenders import Baseline, Contender, Redesign
from spatialpanel._evaluation.study import Outcome, Protocol, plan_study
from spatialpanel._evaluation.tables import Classes, score_table, summarise
from spatialpanel._messages import info, not_found, warn
from spatialpanel._panel import Opened, open_data, require_writable
from spatialpanel._record import params_of, write_result
from spatialpanel._reference.libraries import LibraryKey
from spatialpanel._reference.spatial import read_layout
from spatialpanel._request import SETTINGS, Request, default_variation_weight
from spatialpanel._selection.profile import Profile
from spatialpanel.tl._arguments import parse_design

AXES = ("method", "n_genes", "priority_weight", "variation_weight", "random_state")
_MOST_DESIGNS = 1000


def sweep_panel(
    adata: AnnData | MuData,
    *,
    n_genes: int | Iterable[int] | None = None,
    priority_weight: float | Iterable[float] | None = None,
    variation_weight: float | Iterable[float] | None = None,
    method: str | Iterable[str] | None = None,
    random_state: int | Iterable[int] | None = None,
    goal: float | None = None,
    metrics: str | Sequence[str] = "default",
    goal_metric: str | None = None,
    baselines: str | Sequence[str] | None = "default",
    classifier: Any = "knn",
    n_folds: int = 4,
    max_cells: int = 8000,
    spatial_key: str = "spatial",
    library_key: LibraryKey = None,
    n_jobs: int | None = None,
    key: str = "panel",
    **design: Any,
) -> pd.DataFrame:
    """Design and score a panel for each combination of some settings, to see what each one buys.

    The data is read once. Every design is made inside each fold and scored as :func:`evaluate_panel` does. Whatever is
    not passed is as in the stored design, or else as :func:`design_panel`'s default. The stored panel is not changed.

    Parameters
    ----------
    adata
        The reference: in memory, backed, or lazy.
    n_genes, priority_weight, variation_weight, method, random_state
        One value or several each, for at most 1,000 combinations.
    goal, goal_metric
        Name the smallest panel whose mean over seeds reaches `goal`. The metric is by default `macro_f1`, or else the
        first one.
    metrics, baselines, classifier, n_folds, max_cells, spatial_key, library_key, n_jobs
        As in :func:`evaluate_panel`.
    key
        The stored design's `key_added`, and the prefix of the result.
    **design
        Other arguments of :func:`design_panel`, such as `groupby` or `priorities`. `settings` serve their own method.

    Returns
    -------
    A row for each combination, and for each baseline and size: the settings, the metrics with their standard
    deviations over folds, and how many prioritised genes and whole complexes were taken (`n_prioritised`,
    `n_complexes`; means over folds). A baseline's name is in `method`.

    `uns["panel_sweep"]` holds that `table`, the `scores` of each fold, the wishes `taken`, and the `smallest` size that
    reaches the goal, or `None`.

    Examples
    --------
    >>> sp.tl.sweep_panel(adata, n_genes=[25, 50, 100, 200], goal=0.9)
    >>> adata.uns["panel_sweep"]["smallest"]
    """
    given = dict(zip(AXES, (method, n_genes, priority_weight, variation_weight, random_state), strict=True))
    protocol = Protocol(metrics, classifier, n_folds, max_cells, 0, n_jobs)
    if goal is not None:
        check_number("goal", goal, -1, 1)
    stored = open_data(adata, key)
    arguments = _inherited(stored, design) | design
    settings = arguments.pop("settings", None)
    reading, base = parse_design(adata, **arguments)
    opened = Opened(adata, key, None, reading)
    require_writable(opened.adata)
    requests = _combinations(base, given, settings, explicit="settings" in design)
    simple = resolve_baselines(baselines, labelled=bool(reading.groupby), spatial=spatial_key in opened.adata.obsm)
    layout = read_layout(adata, spatial_key, library_key, reading.mod) if "moran" in simple else None

    reference = opened.reference(protocol.sampling)
    wished = _Wished(opened, base)
    markers = opened.found(name for names in base.markers.values() for name in names)
    study = plan_study(opened, reference, protocol, hold_out=reading.batch_key, markers=markers, layout=layout)
    goal_metric = goal_metric or ("macro_f1" if "macro_f1" in study.metrics else study.metrics[0])
    if goal_metric not in study.metrics:
        raise not_found("goal_metric", goal_metric, "`metrics`", study.metrics)
    sizes = sorted({request.n_genes for request in requests})
    _check_ends(Profile(reference), requests, sizes)

    contenders: list[Contender] = [Redesign(request.method, reading, request) for request in requests]
    contenders += [
        Baseline(name, size, base) for name in simple for size in (sizes[:1] if name == ALL_GENES else sizes)
    ]
    rows, scores, taken = [], [], []
    for number, (contender, outcomes) in enumerate(zip(contenders, study.run(contenders), strict=True)):
        table, shares = score_table(outcomes, study.metrics, Classes.of(study)), wished.shares(outcomes)
        counts = {name: shares.loc[shares["kind"] == kind, "share"].sum() for name, kind in _COUNTS.items()}
        rows.append({**_settings_of(contender, opened), **summarise(table), **counts})
        scores.append(table.iloc[:-1].reset_index(names="fold").melt("fold", var_name="metric").assign(row=number))
        taken.append(shares[shares["share"] > 0].assign(row=number))
    table = pd.DataFrame(rows, columns=list(rows[0]))
    result = {
        "table": table,
        "scores": pd.concat(scores),
        "taken": pd.concat(taken),
        "n_wished": {name: int((wished.table["kind"] == kind).sum()) for name, kind in _COUNTS.items()},
        "goal": goal,
        "goal_metric": goal_metric,
        "smallest": None if goal is None else _smallest(table.iloc[: len(requests)], goal_metric, goal),
        "params": params_of(reading, requests[0]),
    }
    write_result(opened.adata, key, "sweep", result)
    return table


_COUNTS = {"n_prioritised": "priority", "n_complexes": "complex"}


class _Wished:
    """The prioritised genes and the complexes of a request."""

    def __init__(self, opened: Opened, request: Request) -> None:
        wishes: list[tuple[str, str, tuple[str, ...]]] = [("priority", name, (name,)) for name in request.priorities]
        wishes += [("complex", title, names) for title, names in request.complexes.items()]
        self.table = pd.DataFrame([wish[:2] for wish in wishes], columns=["kind", "name"], dtype=object)
        measured = {name.upper() for name in request.base_panel}
        self.members = [opened.find(name for name in names if name.upper() not in measured) for *_, names in wishes]

    def shares(self, outcomes: Sequence[Outcome]) -> pd.DataFrame:
        """Return the share of folds in which each wish was granted."""
        panels = [set(outcome.genes) for outcome in outcomes if outcome.genes is not None]
        granted = [sum(panel.issuperset(members) for panel in panels) for members in self.members]
        return self.table.assign(share=np.array(granted) / len(outcomes))


def _inherited(stored: Opened, design: dict[str, Any]) -> dict[str, Any]:
    """Return the stored design's arguments."""
    if stored.run is None:
        return {}
    request, reading = stored.request if "settings" in design else stored.run.request(), stored.reading
    arguments = asdict(reading) | {field.name: getattr(request, field.name) for field in fields(Request)}
    if arguments["variation_weight"] == default_variation_weight(
        arguments["method"], bool(reading.groupby), bool(reading.target)
    ):
        arguments["variation_weight"] = None  # another method, or other labels, have a default of their own
    if {"layer", "use_raw"} & set(design):
        arguments |= {"layer": None, "use_raw": None}
    return arguments | {"groupby": list(reading.groupby) or None}


def _combinations(base: Request, given: dict[str, Any], settings: Any, *, explicit: bool) -> list[Request]:
    axes = {}
    for name, values in given.items():
        values = getattr(base, name) if values is None else values
        axes[name] = list(dict.fromkeys(values)) if pd.api.types.is_list_like(values) else [values]
        if not axes[name]:
            raise ValueError(f"`{name}` is empty. Give at least one value, or leave it out.")
    if (total := np.prod([len(values) for values in axes.values()], dtype=float)) > _MOST_DESIGNS:
        raise ValueError(f"The sweep has {total:,.0f} combinations, and the limit is {_MOST_DESIGNS:,}.")
    if len(axes["priority_weight"]) > 1 and not (base.priorities or base.complexes):
        raise ValueError("`priority_weight` changes nothing without wishes. Pass `priorities` or `complexes`.")
    requests = [replace(base, **dict(zip(axes, values, strict=True))) for values in product(*axes.values())]
    fitting = [isinstance(settings, SETTINGS[request.method]) for request in requests]
    if explicit and not any(fitting):
        replace(requests[0], settings=settings)  # raises, unless they are None
    return [
        replace(request, settings=settings) if fits else request
        for request, fits in zip(requests, fitting, strict=True)
    ]


def _check_ends(profile: Profile, requests: list[Request], sizes: list[int]) -> None:
    """Refuse, before any training, a smallest or largest size that cannot be met."""
    from spatialpanel._design.cautions import cautions
    from spatialpanel._design.plan import plan_design

    resolve_wishes(replace(requests[0], n_genes=sizes[-1]), profile.reference.genes, profile.facts)
    for caution in cautions(plan_design(profile, replace(requests[0], n_genes=sizes[0]))):
        warn(caution.replace(" `sp.get.unmet` lists them.", ""))


def _settings_of(contender: Contender, opened: Opened) -> dict[str, Any]:
    if isinstance(contender, Baseline):
        return {
            "method": contender.name,
            "n_genes": opened.adata.n_vars if contender.name == ALL_GENES else contender.n_genes,
        }
    assert isinstance(contender, Redesign)
    values, reading = {name: getattr(contender.request, name) for name in AXES}, opened.reading
    if values["variation_weight"] is None:
        values["variation_weight"] = default_variation_weight(
            contender.name, bool(reading.groupby), bool(reading.target)
        )
    return values


def _smallest(designs: pd.DataFrame, metric: str, goal: float) -> int | None:
    means = designs.groupby(list(AXES[:-1]))[metric].mean().reset_index()
    reaching = means[means[metric] <= goal if metric.startswith("redundancy") else means[metric] >= goal]
    if reaching.empty:
        warn(
            f"No panel reaches {metric} {goal:g}: they lie from {means[metric].min():.3f} to {means[metric].max():.3f}."
        )
        return None
    best = reaching.sort_values(["n_genes", metric], ascending=[True, False]).iloc[0]
    info(f"The smallest panel that reaches {metric} {goal:g} has {best['n_genes']} genes, by {best['method']}")
    return int(best["n_genes"])
