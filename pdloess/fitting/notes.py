"""What a call noticed, and the one warning that says so."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from ..spec.checks import warn
from ..spec.options import Options


@dataclass
class Notes:
    """The sets hold group numbers."""

    #: False for a member of a `Fit`, which has warned about its curves when it was made.
    fitting: bool = True
    repeating: set[int] = field(default_factory=set)
    rejected: set[int] = field(default_factory=set)
    flattened: set[int] = field(default_factory=set)
    short: set[int] = field(default_factory=set)
    tied: set[int] = field(default_factory=set)
    #: Whether any requested target had data to be compared with, and any lay within them.
    asked: bool = False
    inside: bool = False
    #: If set, it is an error that none did.
    refusal: str | None = None

    def report(self, options: Options, keys: Callable[[], pd.Index | None]) -> None:
        """Warn. `keys` gives the groups' keys, which may take computing."""

        def where(numbers: set[int]) -> str:
            if (groups := keys()) is None:
                return ""
            shown = ", ".join(map(repr, groups[sorted(numbers)[:5]].tolist()))
            more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
            return f" in group{'s' * (len(numbers) > 1)} {shown}{more}"

        outside = self.asked and not self.inside
        if outside and self.refusal:
            raise ValueError(self.refusal)
        messages = []
        if self.repeating and self.fitting:
            messages.append(
                f"The windows{where(self.repeating)} hold so few rows that the curve just repeats "
                f"the data. Raise {options.window_name}, or lower degree."
            )
        if self.rejected and self.fitting:
            messages.append(
                f"Robust rounds rejected a large share of the rows{where(self.rejected)}, or all "
                "that differ from the rest. Then the curve and its bands describe the rest alone, "
                "which is wrong for 0/1 data, counts or rain. Pass robust=False for those."
            )
        if self.flattened:
            messages.append(
                f"The fit is not safely positive for some series{where(self.flattened)}, so their "
                "ratios are to the local mean of |y|: a fit of degree 0. Pass degree=0 to treat "
                'all series alike, or kind="additive" if y can be negative.'
            )
        if self.short:
            messages.append(
                f"There are under two periods of data{where(self.short)}, so those results are "
                "NaN. Pass a shorter period, or more data."
            )
        if self.tied:
            messages.append(
                f'x has ties{where(self.tied)}, which leave errors="ar1" no order to follow, so '
                "errors there count as independent. Average the tied rows first."
            )
        if outside:
            messages.append(
                "Every target lies outside the range of x, so all results are NaN. Check at, or "
                'fit with extrapolate="constant" or "linear".'
            )
        if messages:
            warn(" ".join(messages))
