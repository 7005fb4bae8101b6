"""Exact LOESS in linear time. Importing it adds ``.loess`` to pandas and xarray objects."""

from importlib.metadata import version

from .api import groupby as _groupby  # noqa: F401
from .api import tree as _tree  # noqa: F401
from .api.arrays import decompose, detrend, fit, smooth
from .api.decomposition import Decomposition
from .api.fit import Fit
from .spec.checks import LoessWarning
from .spec.settings import set_options

__all__ = [
    "Decomposition",
    "Fit",
    "LoessWarning",
    "decompose",
    "detrend",
    "fit",
    "set_options",
    "smooth",
]
__version__ = version("pdloess")
