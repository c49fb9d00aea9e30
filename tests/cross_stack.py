"""Check that results written here open in another environment, and the reverse: cross_stack.py OTHER_PYTHON."""

import subprocess
import sys
import tempfile
from pathlib import Path

import anndata as ad
import pandas as pd
from conftest import simulate

import spatialpanel as sp


def tables(adata):
    return pd.concat(
        [sp.get.panel(adata, spares=True), sp.get.unmet(adata), adata.uns["panel_eval"]["summary"]]
    ).to_csv()


def write(folder):
    adata = simulate()
    sp.tl.design_panel(
        adata, n_genes=8, priorities=["G50"], complexes=[["G60", "G61"]], settings=sp.GistSettings(steps=30)
    )
    sp.tl.evaluate_panel(adata, n_folds=2)
    sp.tl.sweep_panel(adata, n_genes=[4, 8], n_folds=2)
    adata.write_h5ad(folder / "result.h5ad")
    adata.write_zarr(folder / "result.zarr")
    (folder / "tables.csv").write_text(tables(adata))


def read(folder):
    for adata in (ad.read_h5ad(folder / "result.h5ad"), ad.read_zarr(folder / "result.zarr")):
        assert tables(adata) == (folder / "tables.csv").read_text()
        assert len(sp.pl.tradeoff(adata, show=False).lines) > 1
        sp.io.write_report(adata, folder / "report.html", overwrite=True)
        assert sp.tl.evaluate_panel(adata, n_folds=2, baselines=None)["accuracy"].iloc[0] > 0.9


if __name__ == "__main__":
    if len(sys.argv) == 4:
        read(Path(sys.argv[2]))
        write(Path(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
            write(Path(ours))
            subprocess.run([sys.argv[1], __file__, "answer", ours, theirs], check=True)
            read(Path(theirs))
        print("Results open both ways.")
