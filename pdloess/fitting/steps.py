"""The usual step of an x that is evenly spaced but for gaps and jitter."""

import numpy as np

from ..engine.segments import Points

#: A distance within this many steps of a whole number of them counts as that many.
_SLACK = 0.4
#: x has a usual step if this share of its distances do.
REGULAR = 0.9


def usual_step(rows: Points) -> tuple[float, float]:
    """The commonest distance between neighbours, and the share that are about a multiple of it.

    The least distance would let a stray row halve the step.
    """
    gaps = rows.steps() if len(rows.x) else rows.x
    gaps = gaps[(gaps > 0) & (gaps < np.inf)]
    if not len(gaps) or gaps.min() == gaps.max():
        return float(gaps[0]) if len(gaps) else np.nan, 1.0
    lengths, counts = np.unique(gaps, return_counts=True)
    total = np.r_[0, np.cumsum(counts)]
    best = (total[lengths.searchsorted(lengths * 1.15, "right")] - total[:-1]).argmax()
    step = lengths[best] * 1.04
    # Single steps give a first mean. The whole extent then evens out jitter and rounding.
    for most in (1, 1, 1000):
        multiples = np.rint(lengths / step)
        fits = (np.abs(lengths / step - multiples) < _SLACK) & (multiples <= most)
        step = np.sum(lengths * counts, where=fits) / np.sum(multiples * counts, where=fits)
    regularity = np.sum(counts, where=(fits & (multiples > 0)) | (multiples > 1000)) / len(gaps)
    if regularity < REGULAR:  # then the mean, but for real gaps
        step = gaps[gaps < 30 * step].mean()
    return float(step), float(regularity)
