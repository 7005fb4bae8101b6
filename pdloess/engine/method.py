"""What a call fits in each window, and by which means."""

from dataclasses import dataclass

from .kernels import Kernel, PolynomialKernel


@dataclass(frozen=True)
class Method:
    kernel: Kernel
    degree: int
    #: Whether to run compiled code, which needs a polynomial kernel, or else NumPy.
    compiled: bool
    workers: int | None
    trailing: bool = False
    #: If x is cyclic, its period. Then x lies in [0, period).
    period: float | None = None

    @property
    def polynomial(self) -> bool:
        return isinstance(self.kernel, PolynomialKernel)
