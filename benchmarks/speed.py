"""How fast a design is. Run these on an idle machine."""

import numpy as np
import pandas as pd
from common import LIGAND_RECEPTOR, METHODS, design, load, scorer, show
from peers import run_peer

import spatialpanel as sp


def _seconds(adata, **arguments):
    return np.median([design(adata, **{"n_genes": 64} | arguments)[1] for _ in range(3)])


def against_peers():
    """The whole call against the peers' selection alone, for 64 genes."""
    rows = {}
    for dataset, peers in {
        "pbmc3k": ["scgist", "spapros"],
        "pbmc_kang_ifnb": ["scgist"],
        "seqfishplus_ob": ["scgist"],
    }.items():
        train = scorer(dataset).train
        ours = {method: _seconds(train, method=method) for method in METHODS}
        theirs = {peer: run_peer(peer, train, [{"n_genes": 64}])[0]["seconds"] for peer in peers}
        rows[dataset] = ours | theirs | {f"{peer}/{own}": theirs[peer] / ours[own] for peer in peers for own in METHODS}
    show("Seconds, and ratios", pd.DataFrame(rows), 2)


def options():
    """What a larger panel, and each option, adds to the time of a design."""
    rows = {}
    for dataset in ("pbmc3k", "pbmc_kang_ifnb"):
        adata, rng = load(dataset), np.random.default_rng(0)
        genes = rng.permutation(adata.var_names)
        adata.obs["part"] = pd.Categorical(rng.integers(8, size=adata.n_obs))
        adata.obs["half"] = pd.Categorical(rng.integers(2, size=adata.n_obs))
        adata.obsm["target"] = adata[:, genes[:50]].X.toarray()
        cases = {
            "1,000 genes": {"n_genes": 1000},
            "4,620 complexes": {"complexes": sp.io.read_complexes(LIGAND_RECEPTOR)},
            "base_panel of 5,000": {"base_panel": genes[:5000]},
            "candidates": {"candidates": genes[:10000]},
            "max_load": {"max_load": 300, "min_expression": 1, "max_expression": 100},
            "markers": {"markers": dict(enumerate(genes[:200].reshape(10, 20))), "min_markers": 2},
            "two labels": {"groupby": ["cell_type", "half"]},
            "batch_key": {"batch_key": "part"},
            "target": {"target": "target"},
        }
        for method in METHODS:
            plain = _seconds(adata, method=method)
            ratios = {name: _seconds(adata, method=method, **arguments) / plain for name, arguments in cases.items()}
            rows[dataset, method] = {"64 genes (seconds)": plain, **ratios}
    show("Times a plain design", pd.DataFrame(rows), 2)


BENCHMARKS = [against_peers, options]
