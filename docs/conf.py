"""Sphinx's settings. The site is built from the repository's root, so that links work as they do in the Markdown."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tools"))

project, copyright = "PACE", "the PACE maintainers"
root_doc = "README"
include_patterns = ["*.md", "docs/**"]
exclude_patterns = [".*", "bags", "build", "install", "log", "site", "src", "tests"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "reference"]
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
html_theme, html_title = "furo", "PACE"
html_copy_source = False
