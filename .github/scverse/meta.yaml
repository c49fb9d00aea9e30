# The entry for scverse/ecosystem-packages. Its schema also requires project_home, documentation_home and contact
# (GitHub user names): add them once the project is hosted and on PyPI.
name: spatialpanel
description: >-
  Chooses the genes of a targeted spatial transcriptomics panel from a single-cell reference with scGIST or scGPD,
  scores the panel on held-out cells, and writes the order files.
install:
  pypi: spatialpanel
tags: [spatial transcriptomics, gene panel design, feature selection]
license: BSD-3-Clause
version: v0.1.0
test_command: pip install ".[test]" && pytest
category: ecosystem
