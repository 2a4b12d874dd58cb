"""Sphinx's settings for the manual's site. `make docs` builds it."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

project = "interplay"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "docs.tools.site"]
exclude_patterns = ["tools"]

myst_heading_anchors = 4  # Links to headings are then the same as on GitHub.
smartquotes = False  # It would turn the -- of an option into a dash.
default_role = "literal"  # Docstrings put code in single backticks.
autodoc_typehints = "none"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

# Furo uses the system's fonts, and Sphinx's search needs no server, so the site works from a folder.
html_theme = "furo"
html_title = "interplay"
html_show_copyright = False
html_copy_source = False
html_static_path = ["style.css"]
html_css_files = ["style.css"]
