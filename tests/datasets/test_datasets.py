import shutil
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pooch
import pytest

import spatialpanel as sp
from spatialpanel.datasets._fetch import cache, fetch

GMT = "h.all.v2023.2.Hs.symbols.gmt"


@pytest.fixture(autouse=True)
def served(monkeypatch):
    """The bytes at each address. They stand in for the network, which these tests never use."""
    content = {}

    def download(self, url, output_file, store):
        if url not in content:
            raise ConnectionError("no network")
        Path(output_file).write_bytes(content[url])

    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", download)
    return content


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPATIALPANEL_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def filled(shared, folder):
    shutil.copytree(shared / "data/sources", folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)


def check_ids_of_pbmc(found, expected):
    ids = found.var["gene_ids"]
    assert ids[["CD3D", "TXNIP", "AL627309.1"]].tolist() == ["ENSG00000167286", "ENSG00000265972", ""]
    known = ids[ids != ""]
    assert known.is_unique
    assert len(known) > 0.75 * len(ids)
    # The other copy has the IDs of the older genome, of which a few were replaced.
    assert (known == expected.var.loc[known.index, "gene_ids"]).mean() > 0.98


@pytest.mark.parametrize(
    ("loader", "arguments", "name"),
    [
        ("pbmc3k", (), "pbmc3k"),
        ("cortex_reference", (), "cortex_zeisel_550cells"),
        ("lung_tumour", (), "lung_tumour_zilionis"),
        ("seqfishplus", (), "seqfishplus_cortex"),
        ("seqfishplus", ("olfactory_bulb",), "seqfishplus_ob"),
        ("visium_dlpfc", (), "visium_dlpfc_151673"),
    ],
)
def test_a_loader_gives_the_known_counts_and_labels(loader, arguments, name, filled, shared, tmp_path):
    getattr(sp.datasets, loader)(*arguments).write_h5ad(tmp_path / "loaded.h5ad", convert_strings_to_categoricals=False)
    found, expected = ad.read_h5ad(tmp_path / "loaded.h5ad"), ad.read_h5ad(shared / f"data/{name}.h5ad")

    assert (found.X.format, found.X.dtype) == ("csr", np.int32)
    assert (found.X != expected.X).nnz == 0
    assert list(found.obs_names) == list(expected.obs_names)
    assert list(found.var_names) == list(expected.var_names)
    assert found.obs.astype(str).fillna("nan").to_dict() == expected.obs.astype(str).fillna("nan").to_dict()
    np.testing.assert_equal(dict(found.obsm), dict(expected.obsm))
    np.testing.assert_equal(dict(found.uns), dict(expected.uns))
    if loader == "pbmc3k":
        check_ids_of_pbmc(found, expected)
    else:
        assert found.var.to_dict() == expected.var.to_dict()


def test_the_registry_matches_the_sources(shared):
    sources, store = pd.read_csv(shared / "data/sources/sources.tsv", sep="\t", index_col="file"), cache()
    assert store.registry == sources["sha256"].to_dict()
    assert store.urls == sources["url"].to_dict()


def test_a_file_is_downloaded_once(served, shared):
    served[cache().get_url(GMT)] = (shared / "data/sources" / GMT).read_bytes()
    sets = sp.datasets.hallmark()
    assert len(sets) == 50
    assert len(sets["HALLMARK_TNFA_SIGNALING_VIA_NFKB"]) == 200
    assert "CASP3" in sets["HALLMARK_APOPTOSIS"]
    served.clear()
    assert sp.datasets.hallmark() == sets


def test_offline_a_loader_names_every_missing_file_and_its_place(folder):
    with pytest.raises(OSError, match=r"Could not fetch sc_count\.rda") as caught:
        sp.datasets.cortex_reference()
    for part in (str(folder), "SPATIALPANEL_DATA", *map(cache().get_url, ["sc_count.rda", "sc_cluster.rda"])):
        assert part in str(caught.value)


def test_offline_files_at_hand_are_not_asked_for(filled, folder):
    (folder / "sc_count.rda").unlink()
    with pytest.raises(OSError, match=r"sc_count\.rda$"):
        fetch("sc_count.rda", "sc_cluster.rda")


def test_a_wrong_download_is_not_kept(served, folder):
    served[cache().get_url(GMT)] = b"<html>Sign in to this network</html>"
    with pytest.raises(OSError, match="Could not fetch"):
        sp.datasets.hallmark()
    assert list(folder.iterdir()) == []


def test_another_file_of_the_same_name_is_neither_read_nor_replaced(folder):
    folder.mkdir()
    (folder / GMT).write_text("MINE\t\tCD3D\n")
    with pytest.raises(ValueError, match="damaged or is another file"):
        sp.datasets.hallmark()
    assert (folder / GMT).read_text() == "MINE\t\tCD3D\n"


@pytest.mark.parametrize("loader", ["pbmc3k", "cortex_reference", "lung_tumour", "visium_dlpfc"])
def test_a_missing_extra_is_reported_before_any_download(loader, monkeypatch):
    monkeypatch.setattr("spatialpanel.datasets._parts.find_spec", lambda name: None)
    with pytest.raises(ImportError, match="pip install rdata"):
        getattr(sp.datasets, loader)()


def test_an_unknown_tissue_is_refused():
    with pytest.raises(ValueError, match=r"`tissue`.*Did you mean 'cortex'"):
        sp.datasets.seqfishplus("cortx")
