"""What an evaluation stores."""

from typing import Any

import numpy as np
import pandas as pd

from spatialpanel._evaluation.baselines import ALL_GENES
from spatialpanel._evaluation.origin import GivenPanel
from spatialpanel._evaluation.study import Outcome, Study
from spatialpanel._evaluation.tables import Classes, by_fold, score_table, summarise, type_tables


def _protocol_of(panel: GivenPanel, *, external: bool) -> str:
    if panel.source is None:
        return "list of unknown origin: flattered if these cells chose it"
    if external:
        return "exact panel, on the test set"
    done = ", then cut to its first genes" if panel.top else ", then edited alike" if panel.edits else ""
    return f"designed again in each fold{done}"


def evaluation_result(
    panels: list[GivenPanel],
    baselines: list[str],
    outcomes: list[list[Outcome]],
    classes: dict[str, Classes],
    study: Study,
    *,
    external: bool,
) -> dict[str, Any]:
    how = "chosen on the reference" if external else "chosen in each fold"
    about = [(panel.name, _protocol_of(panel, external=external), panel.design_key) for panel in panels]
    about += [(name, "principal components" if name == ALL_GENES else how, "") for name in baselines]
    rows, scores, chosen = [], [], []
    by_type: list[tuple[pd.DataFrame, pd.DataFrame]] = []
    for (name, protocol, design), own in zip(about, outcomes, strict=True):
        table, names = score_table(own, study.metrics, classes), study.reference.genes.names
        size = round(np.mean([len(names if outcome.genes is None else outcome.genes) for outcome in own]))
        rows.append({"panel": name, "n_genes": size, **summarise(table), "protocol": protocol, "design": design})
        scores.append(by_fold(table).assign(panel=name))
        by_type += type_tables(name, own, classes)
        chosen += [
            (name, fold, gene) for fold, one in enumerate(own) if one.genes is not None for gene in names[one.genes]
        ]
    per_type, confusion = (
        (pd.concat(parts) for parts in zip(*by_type, strict=True)) if by_type else (pd.DataFrame(),) * 2
    )
    unscored = [
        (view, name, size, why)
        for view, own_classes in classes.items()
        for name, size, why in zip(own_classes.names, own_classes.sizes, own_classes.unscored, strict=True)
        if why
    ]
    classifier = study.protocol.classifier
    return {
        "summary": pd.DataFrame(rows),
        "scores": pd.concat(scores)[["panel", "fold", "metric", "value"]],
        "per_type": per_type,
        "confusion": confusion,
        "unscored": pd.DataFrame(unscored, columns=["view", "type", "n_cells", "reason"]).astype({"n_cells": int}),
        "genes": pd.DataFrame(chosen, columns=["panel", "fold", "gene"]),
        "params": {
            "on": "test" if external else "reference",
            "groupby": study.reference.groups.column,
            "held_out_batches": study.held_batches or "",
            "classifier": classifier if isinstance(classifier, str) else type(classifier).__name__,
            "n_folds": study.n_folds,
            "n_cells": study.reference.n_cells,
            "random_state": study.protocol.random_state,
        },
    }
