"""The time of each way to the order, through Python and through the command line."""

import subprocess
import sys
import tempfile
from pathlib import Path

import anndata as ad
import pandas as pd
from atlas import simulate
from common import LIGAND_RECEPTOR, load, show, timed

import spatialpanel as sp


def interfaces():
    """Design, evaluation and each file, on 2,638 and on 100,000 cells."""
    rows = {}
    for name, adata in {"pbmc3k": load("pbmc3k"), "100,000 cells": simulate(100_000)}.items():
        with tempfile.TemporaryDirectory() as folder:
            rows[name] = _seconds(adata, Path(folder))
    show("Seconds", pd.DataFrame(rows), 2)


def _seconds(adata: ad.AnnData, folder: Path):
    def command(text):
        subprocess.run(
            [sys.executable, "-m", "spatialpanel", *text.split()], cwd=folder, check=True, capture_output=True
        )

    adata.write_h5ad(folder / "cells.h5ad")
    calls = {
        "design_panel": lambda: sp.tl.design_panel(adata),
        "evaluate_panel": lambda: sp.tl.evaluate_panel(adata),
        "crowding": lambda: sp.tl.crowding(adata),
        "read_complexes, 4,620": lambda: sp.io.read_complexes(LIGAND_RECEPTOR),
        "write_panel": lambda: sp.io.write_panel(adata, folder / "order.csv", format="xenium"),
        "write_reference": lambda: sp.io.write_reference(adata, folder / "reference.zip"),
        "write_report": lambda: sp.io.write_report(adata, folder / "report.html"),
        "--help": lambda: command("--help"),
        "design": lambda: command("design cells.h5ad -o designed.h5ad --xenium list.csv"),
        "evaluate": lambda: command("evaluate designed.h5ad -o scored.h5ad"),
        "report": lambda: command("report scored.h5ad -o page.html"),
    }
    return {name: timed(call) for name, call in calls.items()}


BENCHMARKS = [interfaces]
