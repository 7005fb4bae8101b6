"""What a call noticed, and the one warning that says so."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from ..spec.checks import warn
from ..spec.options import Options

#: Among many series a few look persistent by chance, so the warning needs this share of them.
PERSISTENT_SHARE = 0.1


@dataclass
class Notes:
    """The sets hold group numbers."""

    #: False for a member of a `Fit`, which has warned about its curves when it was made.
    fitting: bool = True
    repeating: set[int] = field(default_factory=set)
    rejected: set[int] = field(default_factory=set)
    flattened: set[int] = field(default_factory=set)
    short: set[int] = field(default_factory=set)
    sparse: set[int] = field(default_factory=set)
    brief: set[int] = field(default_factory=set)
    tied: set[int] = field(default_factory=set)
    #: Whether any requested target had data to be compared with, and any lay within them.
    asked: bool = False
    inside: bool = False
    #: From each batch: how many series have persistent noise, and how many there are.
    persistent: list[tuple[int, int]] = field(default_factory=list)
    #: From each batch: how many series a change lies outside of, and the first and last position
    #: of one of those.
    unreached: list[tuple[int, int, int]] = field(default_factory=list)

    def from_values(self) -> Notes:
        """The part that x alone cannot tell."""
        return Notes(
            self.fitting,
            rejected=self.rejected,
            flattened=self.flattened,
            persistent=self.persistent,
        )

    def add_from_x(self, other: Notes) -> None:
        """Take over what `other` has noticed about windows and targets."""
        self.repeating |= other.repeating
        self.asked |= other.asked
        self.inside |= other.inside

    def report(
        self,
        options: Options,
        keys: Callable[[], pd.Index | None],
        x_at: Callable[[int], str] | None = None,
    ) -> None:
        """Warn. The groups' `keys` and the x at a position may take computing."""

        def where(numbers: set[int]) -> str:
            if (groups := keys()) is None:
                return ""
            shown = ", ".join(map(repr, groups[sorted(numbers)[:5]].tolist()))
            more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
            return f" in group{'s' * (len(numbers) > 1)} {shown}{more}"

        outside = self.asked and not self.inside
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
        if self.sparse:
            messages.append(
                f"x is too sparse for the usual step{where(self.sparse)}, so those results are "
                "NaN. Drop stray rows there, or decompose such groups on their own."
            )
        if self.brief and self.fitting:
            messages.append(
                f"There are under two cycles of data{where(self.brief)}, so the season and the "
                "trend may be mixed up. Pass a shorter season, or more data."
            )
        lasting, series = map(sum, zip((0, 0), *self.persistent))
        if lasting > PERSISTENT_SHARE * series:
            which = f" of {lasting:,} of {series:,} series" if series > 1 else ""
            messages.append(
                f"The residuals{which} persist about as long as the window, so noise cannot be "
                "told from trend, and intervals are a rough guide. If the curve misses real "
                f"features, lower {options.window_name}. If y is a running total or a price, fit "
                "its changes."
            )
        if self.unreached:
            count, (_, first, last) = (
                sum(c for c, _, _ in self.unreached),
                min(self.unreached, key=lambda note: note[1:]),
            )
            extent = (
                f"{'It' if count == 1 else 'One'} runs from {x_at(first)} to {x_at(last)}. "
                if x_at
                else ""
            )
            messages.append(
                f"start or end lies outside {count:,} series, whose change is NaN. {extent}"
                "Pass values within the data, leave them out for each series' own ends, or fit "
                'with extrapolate="linear".'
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
