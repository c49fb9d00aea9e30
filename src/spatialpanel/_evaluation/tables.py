"""From the outcomes of the folds to tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spatialpanel._evaluation.metrics import OF_CONFUSION
from spatialpanel._evaluation.study import MEASURED, STANDARD, WITHIN_TEST, Outcome, Study, view_of
from spatialpanel._metrics.classification import per_type


@dataclass(frozen=True, eq=False)
class Classes:
    """The rows of a confusion matrix."""

    names: np.ndarray
    sizes: np.ndarray  # cells scored
    unscored: np.ndarray  # why a type counts in no score, or ""

    @staticmethod
    def of(study: Study) -> "dict[str, Classes]":
        groups, views = study.reference.groups, [view_of(name) for name in study.metrics]
        return {
            view: Classes(groups.names, groups.sizes, study.unscored) for view in (STANDARD, MEASURED) if view in views
        }


def score_table(outcomes: Sequence[Outcome], metrics: Sequence[str], classes: dict[str, Classes]) -> pd.DataFrame:
    """Return folds x metrics, with the overall value as the last row."""
    return pd.DataFrame(dict(_columns(outcomes, metrics, classes)))


def summarise(scores: pd.DataFrame) -> dict[str, float]:
    """Return each metric's overall value, and then each one's standard deviation over folds."""
    return {**scores.iloc[-1].to_dict(), **scores.iloc[:-1].std().add_suffix("_sd").to_dict()}


def by_fold(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the folds' values as a long table."""
    return scores.iloc[:-1].reset_index(names="fold").melt("fold", var_name="metric")


def type_tables(
    name: str, outcomes: Sequence[Outcome], classes: dict[str, Classes]
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield, for each view, the scores of each type and the filled entries of the confusion matrix."""
    for view, own in classes.items():
        confusion = np.sum([outcome.confusions[view] for outcome in outcomes], axis=0)
        true, predicted = confusion.nonzero()
        shared = {"panel": name, "view": view}
        types = {
            "type": own.names,
            "n_cells": own.sizes,
            **per_type(confusion, own.unscored == ""),
            "unscored": own.unscored,
        }
        entries = {"type": own.names[true], "predicted": own.names[predicted], "n_cells": confusion[true, predicted]}
        yield pd.DataFrame(shared | types), pd.DataFrame(shared | entries)


def _columns(
    outcomes: Sequence[Outcome], metrics: Sequence[str], classes: dict[str, Classes]
) -> Iterator[tuple[str, list[float]]]:
    for name in metrics:
        if (view := view_of(name)) is None:
            values = pd.Series([outcome.values[name] for outcome in outcomes])
            yield name, [*values, values.mean()]
            continue
        measure = OF_CONFUSION[name.removeprefix(f"{MEASURED}_")]
        titles = {view: name} | ({WITHIN_TEST: f"{name}_{WITHIN_TEST}"} if view == STANDARD else {})
        for own in filter(classes.__contains__, titles):
            confusions, scored = [outcome.confusions[own] for outcome in outcomes], classes[own].unscored == ""
            # Pooled, not averaged: one fold may hold few cells of a type, or none.
            yield titles[own], [measure(confusion, scored) for confusion in [*confusions, np.sum(confusions, axis=0)]]
