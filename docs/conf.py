"""Sphinx settings. Build with ``sphinx-build --fail-on-warning docs docs/_build``."""

import inspect

import pandas as pd
import xarray as xr
from numpydoc.docscrape_sphinx import SphinxDocString

import pdloess

project = "pdloess"
release = pdloess.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
html_theme = "furo"
exclude_patterns = ["_build"]
myst_heading_anchors = 2
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False


def accessor_page(owner, name):
    """The verbs under the names that users type, which autodoc cannot import."""
    for verb in ("smooth", "detrend", "fit", "decompose"):
        method = getattr(owner.loess, verb)
        parameters = list(inspect.signature(method).parameters.values())[1:]
        signature = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        yield f".. py:method:: {name}.loess.{verb}{signature}\n"
        yield from (f"   {line}" for line in str(SphinxDocString(method.__doc__)).splitlines())
        yield ""


def fill_in_verbs(app, page, source):
    for owner in (pd.DataFrame, xr.DataArray):
        text = "\n".join(accessor_page(owner, owner.__name__))
        source[0] = source[0].replace(f".. verbs of {owner.__name__}", text)


def setup(app):
    app.connect("source-read", fill_in_verbs)
