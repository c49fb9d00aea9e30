import shutil
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).parent
shutil.copytree(
    HERE.parent / "tutorials", HERE / "tutorials", ignore=shutil.ignore_patterns("*.py", ".*"), dirs_exist_ok=True
)

project = "spatialpanel"
author = "The spatialpanel developers"
release = metadata.version(project)

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "literal"
html_theme = "furo"
html_title = project
html_show_copyright = False
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
napoleon_google_docstring = False
napoleon_custom_sections = ["Returns"]  # prose here, not a list of types
myst_heading_anchors = 3
nb_execution_mode = "off"  # the notebooks are stored with their outputs
