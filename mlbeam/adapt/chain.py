"""From a beamformer's subband output to the features that the recognizer scores, and back for the gradient."""

from collections.abc import Sequence

import numpy as np

from mlbeam.adapt.transform import Transform
from mlbeam.frontend.features import FrontEnd, Pullback
from mlbeam.frontend.filter_bank import FilterBank

WORKING_PEAK = 20000 / 32768  # front ends have absolute floors, which this level keeps clear of


def working_gain(waveform: np.ndarray) -> float:
    return WORKING_PEAK / (float(np.abs(waveform).max(initial=0)) or 1.0)


class FeatureChain:
    """What does not vary smoothly with the weights is taken from `output` and held: the level, the gain of the
    post-filter or enhancer, the front end's noise tracker, and which frames count toward the mean."""

    def __init__(
        self,
        front_end: FrontEnd,
        bank: FilterBank,
        spans: Sequence[slice],
        output: np.ndarray,
        gain: np.ndarray | None = None,
    ) -> None:
        self.front_end, self.bank, self.spans = front_end, bank, spans
        self.samples = output.shape[1] * bank.hop - bank.size + bank.hop
        self.lengths = [front_end.frame_count(span.stop - span.start) for span in spans]
        self.gain = np.ones(output.T.shape, output.real.dtype) if gain is None else gain.T.copy()
        self.gain *= working_gain(self._waveform(output)[: spans[-1].stop])
        waveform = self._waveform(output)
        energies = [front_end.energies(waveform[span])[0] for span in spans]
        self._noise_gain = np.concatenate([front_end.noise_gain(own) for own in energies])
        self.audible = np.concatenate(energies).any(axis=1)
        self.first_log_energies = front_end.log_energies(np.concatenate(energies), self._noise_gain)[0]
        self.centring = front_end.centring(self.split(front_end.to_cepstra(self.first_log_energies)[0]))

    def split(self, frames: np.ndarray) -> list[np.ndarray]:
        return np.split(frames, np.cumsum(self.lengths)[:-1])

    def log_energies(self, output: np.ndarray) -> tuple[np.ndarray, Pullback]:
        waveform = self._waveform(output)
        energies, pullbacks = zip(*(self.front_end.energies(waveform[span]) for span in self.spans), strict=True)
        logs, log_pullback = self.front_end.log_energies(np.concatenate(energies), self._noise_gain)

        def pullback(gradient: np.ndarray) -> np.ndarray:
            at_samples = np.zeros_like(waveform)
            for span, back, own in zip(self.spans, pullbacks, self.split(log_pullback(gradient)), strict=True):
                at_samples[span] = back(own)
            return (self.bank.synthesis_pullback(at_samples) * self.gain).T

        return logs, pullback

    def centred(self, log_energies: np.ndarray, transform: Transform) -> np.ndarray:
        """The static cepstra that the transform's matrix multiplies."""
        return self.centring(transform.smooth(self.front_end.to_cepstra(log_energies)[0], self.lengths))

    def features(self, log_energies: np.ndarray, transform: Transform) -> tuple[np.ndarray, Pullback]:
        matrix = transform.matrix.astype(log_energies.dtype)
        features, dynamics_pullback = self.front_end.with_dynamics(
            self.centred(log_energies, transform) @ matrix, self.lengths
        )
        cepstra_pullback = self.front_end.to_cepstra(log_energies[:0])[1]

        def pullback(gradient: np.ndarray) -> np.ndarray:
            at_centred = self.centring.pullback(dynamics_pullback(gradient) @ matrix.T)
            return cepstra_pullback(transform.smooth(at_centred, self.lengths))

        return features, pullback

    def _waveform(self, output: np.ndarray) -> np.ndarray:
        return self.bank.synthesise(output.T * self.gain, self.samples)
