"""Exact LOESS in linear time. Importing it adds ``.loess`` to pandas and xarray objects."""

from importlib.metadata import version

from .accessors import pandas as _pandas  # noqa: F401
from .accessors import xarray as _xarray  # noqa: F401
from .accessors.arrays import decompose, detrend, fit, smooth
from .decomposition import Decomposition
from .errors import LoessWarning
from .fitted import Fit

__all__ = ["Decomposition", "Fit", "LoessWarning", "decompose", "detrend", "fit", "smooth"]
__version__ = version("pdloess")
