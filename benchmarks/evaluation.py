"""How fast an evaluation is."""

import pandas as pd
from atlas import simulate
from common import design, load, show, timed
from peers import run_peer

import spatialpanel as sp

# Each of Spapros's metrics, and ours for the same job.
COUNTERPARTS = {
    "cluster_similarity": "cluster_similarity",
    "knn_overlap": "knn_overlap",
    "forest_clfs": "macro_f1",
    "marker_corr": "marker_correlation",
    "gene_corr": "redundancy",
}
MARKERS = {"B": ["MS4A1", "CD79A"], "NK": ["GNLY", "NKG7"], "CD8 T": ["CD8A", "CD8B"], "DC": ["FCER1A", "CST3"]}


def evaluation_cost():
    """The default evaluation against one design, and every metric on more and more cells."""
    adata = load("pbmc3k")
    one = timed(lambda: sp.tl.design_panel(adata, n_genes=64), 3)
    evaluating = timed(lambda: sp.tl.evaluate_panel(adata), 3)
    show("pbmc3k, seconds", pd.Series({"design": one, "evaluation": evaluating, "ratio": evaluating / one}), 2)
    genes, seconds = list(sp.get.panel(adata).index), {}
    for n_cells in (10_000, 40_000, 160_000):
        cells = simulate(n_cells)
        seconds[n_cells] = timed(
            lambda cells=cells: sp.tl.evaluate_panel(cells, genes, metrics="all", baselines=None, markers=MARKERS)
        )
    show("All metrics of a list, seconds by cells", pd.Series(seconds))


def spapros_metrics():
    """Each metric of one list of 64 genes on pbmc3k, here and in Spapros."""
    adata = load("pbmc3k")
    genes = design(adata, n_genes=64)[0]
    jobs = [{"genes": genes, "metric": metric, "markers": MARKERS} for metric in COUNTERPARTS]
    table = pd.DataFrame(
        {"spapros": [answer["seconds"] for answer in run_peer("spapros", adata, jobs, "spapros_metric")]}, COUNTERPARTS
    )

    def ours(metrics):
        return timed(lambda: sp.tl.evaluate_panel(adata, genes, metrics=metrics, baselines=None, markers=MARKERS), 3)

    table["ours"] = [ours(metric) for metric in COUNTERPARTS.values()]
    table.loc["all five"] = table["spapros"].sum(), ours(list(COUNTERPARTS.values()))
    show("Seconds", table.assign(ratio=table["spapros"] / table["ours"]), 2)


BENCHMARKS = [evaluation_cost, spapros_metrics]
