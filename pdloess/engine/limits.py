"""The most work that a fit may take, where it grows with targets times window rows.

Each limit is a few minutes on two cores. A fit that would exceed it is refused at once.
"""

from typing import NamedTuple


class Limit(NamedTuple):
    #: The most rows in all windows together, and what the error message says that it is for.
    rows: int
    subject: str


DIRECT_FITS = Limit(2 * 10**10, "callable kernels, and for extreme weights without Numba")
QUANTILES = Limit(10**12, "quantiles")
NUMPY_QUANTILES = Limit(10**7, "quantiles with a callable kernel or without Numba")
SURFACES = Limit(2 * 10**11, "surfaces")
NUMPY_SURFACES = Limit(2 * 10**9, "surfaces with a callable kernel or without Numba")


def check_work(targets: int, width: float, limit: Limit, remedy: str | None = None) -> None:
    """Raise ValueError if so many windows of `width` rows exceed the limit."""
    if targets * width > limit.rows:
        remedy = remedy or f"at most neighbors={limit.rows // targets}"
        raise ValueError(
            f"{targets:,} windows of about {width:,.0f} rows hold {targets * width:.1e} rows in "
            f"all, and the limit is {limit.rows:.0e} for {limit.subject}. Pass {remedy}."
        )
