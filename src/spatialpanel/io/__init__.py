"""Read gene lists as people save them, and write what an order needs."""

from spatialpanel._files.complexes import read_complexes
from spatialpanel._files.genes import read_genes
from spatialpanel._files.markers import read_markers
from spatialpanel._files.priorities import read_priorities
from spatialpanel.io._write_panel import write_panel
from spatialpanel.io._write_reference import write_reference
from spatialpanel.io._write_report import write_report

__all__ = [
    "read_complexes",
    "read_genes",
    "read_markers",
    "read_priorities",
    "write_panel",
    "write_reference",
    "write_report",
]
