"""The `spatialpanel` command."""

import argparse
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = argparse.ArgumentParser(prog="spatialpanel")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("demo", help="design a panel on the PBMC set that ships with scanpy")
    parser.parse_args(argv)

    import scanpy as sc

    from spatialpanel import get, tl

    adata = sc.datasets.pbmc68k_reduced()
    tl.design_panel(adata, n_genes=20, groupby="bulk_labels")
    print(get.panel(adata)[["rank", "top_type", "reason"]].to_string())
    return 0
