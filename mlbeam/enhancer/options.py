"""The enhancer's options: their limits, and each method's published settings."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING

from mlbeam.errors import MlbeamError

if TYPE_CHECKING:
    from mlbeam.io.lsp_model import LspModel

MIN_RATE, MAX_RATE = 4_000, 96_000
MAX_ORDER, MAX_BLOCK = 16, 1024

LIMITS: dict[str, tuple[float, float]] = {
    "order": (1, MAX_ORDER),
    "block": (1, MAX_BLOCK),
    "particles": (1, 2_000),
    "iterations": (0, 20),
    "gain_block": (32, MAX_BLOCK),
    "noise_seconds": (0.01, 10.0),
}
# A method takes the options that it has a default for.
DEFAULTS: dict[str, dict[str, float]] = {
    "smoother": {},
    "pk2": {"order": 3, "block": 16, "particles": 100, "iterations": 1, "gain_block": 128, "noise_seconds": 0.1},
    "pk": {"order": 3, "block": 1, "particles": 100, "iterations": 0, "gain_block": 128, "noise_seconds": 0.1},
    "kemi": {"order": 10, "block": 128, "iterations": 5, "noise_seconds": 0.1},
}


@dataclass(frozen=True)
class Options:
    """None stands for the method's default."""

    method: str = "smoother"
    seed: int = 0
    order: int | None = None  # of the speech's AR model
    block: int | None = None  # samples for which that model holds
    particles: int | None = None
    iterations: int | None = None  # passes over a block after the first
    gain_block: int | None = None  # samples for which the excitation gain holds
    noise_seconds: float | None = None  # the stretch before the speech that gives the noise gain
    model: LspModel | None = None  # pk2's state model; the default is the one that ships

    def __post_init__(self) -> None:
        if self.method not in DEFAULTS:
            raise MlbeamError(f"'{self.method}' is not a method of the enhancer; choose from {', '.join(DEFAULTS)}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise MlbeamError(f"the seed must be a whole number from 0 up, not {self.seed}")
        if self.model is not None and self.method != "pk2":
            raise MlbeamError(f"method {self.method} takes no model; that is for pk2")
        for name, (least, most) in LIMITS.items():
            if (value := getattr(self, name)) is None:
                continue
            if name not in DEFAULTS[self.method]:
                takers = ", ".join(method for method, defaults in DEFAULTS.items() if name in defaults)
                raise MlbeamError(f"method {self.method} has no option '{name}'; that is for {takers}")
            whole = isinstance(least, int)
            if not least <= value <= most or (whole and not isinstance(value, Integral)):
                raise MlbeamError(f"{name} must be a {'whole ' * whole}number from {least} to {most}, not {value}")

    def count(self, name: str) -> int:
        return int(self.value(name))

    def value(self, name: str) -> float:
        """An option as given, or else the method's default."""
        given = getattr(self, name)
        return DEFAULTS[self.method][name] if given is None else given
