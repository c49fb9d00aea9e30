"""Run inside a peer's environment: run_peer.py TASK DATA.h5ad JOBS ANSWERS.json. Only the selection is timed."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import scanpy as sc

LABEL = "cell_type"


def scgist(adata, n_genes, wished=(), beta=0.2, seed=0):
    import keras
    import tensorflow as tf
    from scgist import scGIST

    threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    keras.utils.set_random_seed(seed)
    variable = sc.pp.highly_variable_genes(adata, inplace=False)["highly_variable"].to_numpy()
    adata = adata[:, variable | adata.var_names.isin(wished)].copy()
    sc.pp.scale(adata, max_value=10)
    adata = adata[adata.obs.sample(frac=1, random_state=seed).groupby(LABEL, observed=True).head(1000).index]
    priorities = adata.var_names.isin(wished).astype(float).tolist() if len(wished) else None

    started = time.perf_counter()
    model = scGIST()
    model.create_model(adata.n_vars, adata.obs[LABEL].nunique(), n_genes, priorities, alpha=1.5, beta=beta)
    model.compile_model()
    model.train_model(X=np.asarray(adata.X), y=adata.obs[LABEL].factorize()[0], epochs=200, verbose=0)
    return model.get_markers_names(adata), time.perf_counter() - started


def spapros(adata, n_genes):
    from spapros import se

    sc.pp.highly_variable_genes(adata, flavor="cell_ranger", n_top_genes=8000)
    started = time.perf_counter()
    selector = se.ProbesetSelector(adata, celltype_key=LABEL, n=n_genes, verbosity=0, save_dir=None, n_jobs=1)
    selector.select_probeset()
    return selector.probeset.index[selector.probeset["selection"]].tolist(), time.perf_counter() - started


def spapros_metric(adata, genes, metric, markers):
    from spapros import ev

    sc.pp.highly_variable_genes(adata, flavor="cell_ranger", n_top_genes=8000)
    named = adata.var_names.isin([*genes, *(gene for own in markers.values() for gene in own)])
    adata = adata[:, adata.var["highly_variable"] | named].copy()
    adata.obs["celltype"] = adata.obs[LABEL]  # one of its metrics knows no other name
    started = time.perf_counter()
    evaluator = ev.ProbesetEvaluator(
        adata, results_dir=None, scheme="custom", metrics=[metric], marker_list=markers, verbosity=0, n_jobs=1
    )
    evaluator.evaluate_probeset(genes)
    return genes, time.perf_counter() - started


if __name__ == "__main__":
    task, data, jobs, answers = sys.argv[1:]
    cells = sc.read_h5ad(data)
    cells.X = cells.X.astype(np.float32)
    sc.pp.filter_genes(cells, min_cells=3)
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    results = [
        {"scgist": scgist, "spapros": spapros, "spapros_metric": spapros_metric}[task](cells.copy(), **job)
        for job in json.loads(jobs)
    ]
    Path(answers).write_text(json.dumps([{"genes": genes, "seconds": seconds} for genes, seconds in results]))
