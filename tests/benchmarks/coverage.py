"""How default inference holds on simulated noise. A missed target gets an exclamation mark."""

from .. import noises
from .tools import header, row

RUNS = 2000


def main(wanted):
    header(
        "Noise, rows", "Band", "Width", "Slope", "Prediction", "Whole curve", "False change", "Span"
    )
    for name, case in (noises.TABLE | noises.OTHERS).items():
        if wanted(name):
            found = noises.measure(name, case, RUNS)
            cover = f"{found.pop('cover'):.1f}"
            width = f"{found.pop('width'):.2f}"
            loss = max(
                noises.span_loss(name, case, RUNS // 10, signal) for signal in noises.SIGNALS
            )
            marked = (
                cover + "!" * (float(cover) < case.cover),
                width + "!" * (float(width) > case.width),
            )
            row(
                name + ", worst x" * case.worst,
                *marked,
                *(f"{v:.1f}" for v in found.values()),
                f"{loss:.2f}",
            )
    if wanted(name := "AR(0.6) along time, x another such series, 100"):
        row(name, *[""] * 5, f"{noises.false_changes_against_another_variable(RUNS):.1f}", "")
