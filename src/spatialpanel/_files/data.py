"""Open a data set with its matrices left on disk, and save a copy of it with results added."""

import shutil
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import h5py
import zarr
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset, write_elem
from mudata import MuData

from spatialpanel._files.write import check_destination, new_file

DATA_ENDINGS = (".h5ad", ".h5mu", ".zarr")


@contextmanager
def open_lazily(path: Path) -> Iterator[AnnData | MuData]:
    """Yield the annotations in memory and every matrix on disk. anndata's backed mode would load the layers."""
    if path.suffix.lower() not in DATA_ENDINGS:
        raise ValueError(f"{path} is not an .h5ad, .h5mu or .zarr file. Read it with scanpy, and save it as one.")
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    with _named(path):
        root = zarr.open_group(path, mode="r") if path.is_dir() else h5py.File(path, "r")
    with nullcontext() if path.is_dir() else root:
        with _named(path), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # repeated names and old layouts are fine here
            data = _mudata(root) if "mod" in root else _anndata(root)
        yield data


def save_copy(source: Path, adata: AnnData, mod: str | None, path: Path, overwrite: bool) -> None:
    """Copy the file, and give the copy the `var` and the results of `adata`, which is its modality `mod` if any."""
    ending = [source.suffix.lower()]
    if not source.is_dir():
        with new_file(path, ending, overwrite) as file, source.open("rb") as original:
            shutil.copyfileobj(original, file, 2**22)
            with h5py.File(file, "r+") as root:
                _update(root, adata, mod)
        return
    place = check_destination(path, ending, overwrite)
    staged, old = (place.with_name(f".{uuid.uuid4().hex}.part") for _ in range(2))
    try:
        shutil.copytree(source, staged, copy_function=shutil.copyfile)
        _update(zarr.open_group(staged, mode="r+", use_consolidated=False), adata, mod)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata")
            zarr.consolidate_metadata(staged)
        if check_destination(path, ending, overwrite).exists():
            place.rename(old)
        staged.rename(place)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except Exception as error:  # h5py, zarr and anndata each have errors of their own
        raise ValueError(f"{path} is cut short, or is not an AnnData or MuData file ({error}).") from error


def _anndata(group: Any) -> AnnData:
    parts = {name: read_elem(group[name]) for name in ("obs", "var")}
    parts |= {
        name: {key: _matrix(group[name][key]) for key in group[name]} for name in ("layers", "obsm") if name in group
    }
    if "uns" in group:
        parts["uns"] = read_elem(group["uns"])
    if "raw" in group and hasattr(group["raw"], "keys"):
        parts["raw"] = {"X": _matrix(group["raw/X"]), "var": read_elem(group["raw/var"])}
    has_values = "X" in group and group["X"].attrs.get("encoding-type") != "null"
    return AnnData(_matrix(group["X"]) if has_values else None, **parts)


def _mudata(root: Any) -> MuData:
    data, obs = MuData({name: _anndata(root["mod"][name]) for name in root["mod"]}), read_elem(root["obs"])
    data.obs = obs if obs.index.equals(data.obs_names) else obs.reindex(data.obs_names)
    return data


def _matrix(element: Any) -> Any:
    if element.attrs.get("encoding-type") not in ("csr_matrix", "csc_matrix"):
        return read_elem(element) if hasattr(element, "keys") else element
    # Zarr reads a missing chunk as zeros, which the arrays of a sparse matrix have no whole chunk of.
    for array in (element[name] for name in ("data", "indices", "indptr")):
        if isinstance(array, zarr.Array) and array.size and array.nchunks_initialized < array.nchunks:
            raise ValueError(f"{array.path} lacks some of its chunks")
    return sparse_dataset(element)


def _update(root: Any, adata: AnnData, mod: str | None) -> None:
    group = root if mod is None else root["mod"][mod]
    frames = {"var": adata.var, "uns": dict(adata.uns)}
    if len(group["obs"].attrs["column-order"]) != adata.obs.shape[1]:  # a new design drops the old one's domains
        frames["obs"] = adata.obs
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="anndata|zarr")  # about their own future defaults
        for name, value in frames.items():
            write_elem(group, name, value)
