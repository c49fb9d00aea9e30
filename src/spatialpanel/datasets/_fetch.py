"""The cache of downloaded files."""

from pathlib import Path

import pooch


def cache() -> pooch.Pooch:
    # No updates: the folder may be the user's own, and hold another file of the same name.
    store = pooch.create(pooch.os_cache("spatialpanel"), base_url="", env="SPATIALPANEL_DATA", allow_updates=False)
    store.load_registry(Path(__file__).with_name("registry.txt"))
    return store


def fetch(*names: str) -> list[Path]:
    """Return the checked files, downloading those that the cache lacks."""
    store = cache()
    paths = [Path(store.abspath, name) for name in names]
    for path in paths:
        was_there = path.exists()
        try:
            store.fetch(path.name)
        except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong hash
            if was_there and isinstance(error, ValueError):
                raise ValueError(
                    f"{path} is damaged or is another file: its SHA-256 is not {store.registry[path.name]}. "
                    "Move it away, or set SPATIALPANEL_DATA to another folder."
                ) from None
            addresses = "".join(f"\n  {store.get_url(p.name)}" for p in paths if p == path or not p.exists())
            raise OSError(
                f"Could not fetch {path.name} ({type(error).__name__}). Save these files in {store.abspath}, "
                f"or set SPATIALPANEL_DATA to a folder that has them:{addresses}"
            ) from error
    return paths
