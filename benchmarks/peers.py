"""Install the PyPI peers in environments of their own, and run them."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
REQUIREMENTS = {
    "scgist": ["scgist==2.0.1", "scanpy"],
    "spapros": ["spapros==0.1.6", "numpy<2.3", "setuptools<81"],
}


def environment(peer):
    """Return the peer's Python, after installing it if need be."""
    folder = HERE / ".envs" / peer
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
        (folder / "installed").touch()
    return python


def run_peer(peer, adata, jobs, task=None):
    """Run the peer, or another `task` of it, for each dict of keywords. Return each one's `genes` and `seconds`."""
    with tempfile.TemporaryDirectory() as folder:
        data, answers = Path(folder, "data.h5ad"), Path(folder, "answers.json")
        adata.write_h5ad(data)
        command = [environment(peer), HERE / "run_peer.py", task or peer, data, json.dumps(jobs), answers]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{peer} failed:\n{done.stderr[-3000:]}")
        return json.loads(answers.read_text())
