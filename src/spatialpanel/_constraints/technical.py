"""Genes that crowd the image and tell little."""

import numpy as np
import pandas as pd

from spatialpanel._reference.scan import PER

# Cytosolic ribosomal proteins and their paralogues, but not kinases (RPS6KA1) or binding partners (RPS19BP1).
_BY_NAME = r"MT-.+|RP[LS]\d+[AXY]?L?\d?(-PS\d*|-RS\d*|RT)?|RP[LS]\d+A?P\d+|RPLP[012]|RPSA|MALAT1|NEAT1"
_BRIGHT = 10  # transcripts per 10,000
_SIZEABLE = 20  # cells
_FLAT = 8  # fold change between the dimmest and the brightest group


def technical_by_name(symbols: np.ndarray) -> np.ndarray:
    # Copies that `var_names_make_unique` or R have numbered count too.
    return pd.Series(symbols, dtype=object).str.fullmatch(rf"(?:{_BY_NAME})([-.]\d)?", case=False).to_numpy(dtype=bool)


def bright_and_flat(expression: np.ndarray, sizes: np.ndarray, n_measured: int) -> np.ndarray:
    """Mark the genes that are bright in every group and separate none."""
    # Where few genes were measured, each is a large share of the total without being bright.
    bright = _BRIGHT * max(1, PER / n_measured)
    # One tiny, odd group (platelets have no nucleus) does not make EEF1A1 a marker.
    sizeable = sizes >= _SIZEABLE
    dimmest = expression[sizeable if sizeable.mean() >= 0.5 else slice(None)].min(axis=0)
    return (dimmest > bright) & (expression.max(axis=0) < _FLAT * dimmest)
