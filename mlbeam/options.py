"""How to adapt: the options that the command line and Python share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mlbeam.errors import MlbeamError

BEAMFORMERS = ("tap-gsc", "gsc", "filter-sum", "delay-sum", "mvdr")
MODELS = ("mixture", "cepstral", "log-mel", "none")
OPTIMIZERS = ("lbfgs", "cg")
STARTS = ("closed-form", "delay-sum")
FILTER_BANKS = ("long", "paper")
ENHANCE_STAGES = ("off", "before", "after")
STAGES = ("screening", "tracking", "reflections", "post-filter", "refinement", "anchor", "transform", "speaker-model")
MAX_TAPS = 100
MAX_ITERATIONS = 100
MAX_DELAY_SECONDS = 1.0


@dataclass(frozen=True)
class Options:
    """See docs/commands.md for what each one does."""

    beamformer: str = BEAMFORMERS[0]
    model: str = MODELS[0]
    taps: int | None = None
    iterations: int = 2
    optimizer: str = OPTIMIZERS[0]
    start: str = STARTS[0]
    filter_bank: str = FILTER_BANKS[0]
    enhance: str = ENHANCE_STAGES[0]
    sequential: bool = False
    held_out: bool = False  # stop on frames set aside, for weights that are to serve other audio
    delays: Sequence[float] | None = None  # a prescribed look direction: seconds, for each channel
    without: Collection[str] = ()

    def __post_init__(self) -> None:
        stages = [self.without] if isinstance(self.without, str) else self.without
        object.__setattr__(self, "without", tuple(sorted(set(stages))))
        for name, values, allowed in (
            ("beamformer", [self.beamformer], BEAMFORMERS),
            ("model", [self.model], MODELS),
            ("optimizer", [self.optimizer], OPTIMIZERS),
            ("start", [self.start], STARTS),
            ("filter_bank", [self.filter_bank], FILTER_BANKS),
            ("enhance", [self.enhance], ENHANCE_STAGES),
            ("without", self.without, STAGES),
        ):
            for value in values:
                if value not in allowed:
                    raise MlbeamError(f"{name}: {value!r} is not one of {', '.join(allowed)}")
        if self.taps is not None and not 1 <= self.taps <= MAX_TAPS:
            raise MlbeamError(f"taps: {self.taps} is outside the limits, 1 to {MAX_TAPS}")
        if (self.taps or 1) > 1 and self.beamformer in ("delay-sum", "mvdr"):
            raise MlbeamError(f"taps: {self.beamformer} has one tap; choose tap-gsc, gsc or filter-sum")
        if not 0 <= self.iterations <= MAX_ITERATIONS:
            raise MlbeamError(f"iterations: {self.iterations} is outside the limits, 0 to {MAX_ITERATIONS}")
        if self.delays is not None:
            object.__setattr__(self, "delays", delays := tuple(map(float, self.delays)))
            if not delays or not all(abs(delay - delays[0]) <= MAX_DELAY_SECONDS for delay in delays):
                raise MlbeamError(f"delays: must be seconds, within {MAX_DELAY_SECONDS:g} s of each other")

    def uses(self, stage: str) -> bool:
        return stage not in self.without

    @property
    def corrects_reflections(self) -> bool:
        """Only from a start that learns the look direction and has taps, on frames that overlap enough."""
        learnt = self.start == "closed-form" and self.delays is None and self.beamformer in ("tap-gsc", "filter-sum")
        return learnt and self.filter_bank == "long" and self.uses("reflections")
