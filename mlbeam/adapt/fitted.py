"""All that adaptation finds for a scene, and how it acts on audio with no recognizer at hand."""

from dataclasses import dataclass, replace

import numpy as np

from mlbeam.adapt.transform import Transform
from mlbeam.beamformers.closed_form import Observation
from mlbeam.beamformers.post_filter import wiener_gain
from mlbeam.beamformers.statistics import TINY, apply_filters, smoothed
from mlbeam.beamformers.weights import Beamformer
from mlbeam.frontend.features import FrontEnd
from mlbeam.frontend.filter_bank import power
from mlbeam.options import Options
lazy from mlbeam.enhancer import enhance


@dataclass(frozen=True, eq=False)
class Weights:
    beamformer: Beamformer
    channels: int  # of the audio that they were fitted to
    rate: int
    noise_filters: np.ndarray | None = None  # (bins, streams, taps, channels) for the post-filter; None turns it off
    denoised: bool = False  # by the post-filter or the enhancer, when the transform was fitted
    transform: Transform | None = None
    front_end: FrontEnd | None = None  # whose cepstra the transform is for
    audio_shares: np.ndarray | None = None  # of the transform, as `restrained` takes them; None puts all in the audio


def without_tracker(front_end: FrontEnd) -> FrontEnd:
    """For audio that has been denoised: doing it twice costs words."""
    return replace(front_end, track_noise=False)


def denoise(
    weights: Weights,
    output: np.ndarray,
    seen: Observation,
    samples: int,
    options: Options,
    gain: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """A beamformer's output as a waveform, after the enhancer or the post-filter, and the gain that either applied."""
    wiring = weights.beamformer.wiring
    if options.enhance == "after":
        enhanced = enhance(wiring.waveform(output, samples), wiring.rate).astype(np.float32)
        kept = power(wiring.bank.analyse(enhanced * float(wiring.gains[0]))).T
        return enhanced, np.sqrt(smoothed(kept, 1) / (smoothed(power(output), 1) + TINY)).clip(max=1)
    if gain is None and weights.noise_filters is not None and options.uses("post-filter"):
        noise = np.full(output.shape, not weights.noise_filters.shape[1], np.float32)
        if weights.noise_filters.shape[1]:
            for bins in np.array_split(np.arange(len(output)), 16):  # a few at a time, to bound the memory
                band = slice(bins[0], bins[-1] + 1)
                noise[band] = power(apply_filters(weights.noise_filters[band], seen.subbands[band])).sum(axis=1)
        gain = wiener_gain(output, noise, wiring.frequencies, seen.own)
    return wiring.waveform(output if gain is None else output * gain, samples), gain
