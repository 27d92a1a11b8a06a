import numpy as np
import pytest
from scipy.stats import multivariate_normal
from simulate import RATE, speech

from mlbeam.adapt.voice import Voice
from mlbeam.frontend.filter_bank import FilterBank, power


def heard(waveform, rate=RATE):
    bank = FilterBank.named("long", rate)
    return Voice.of(power(bank.analyse(waveform)).T, bank.frequencies(rate), len(waveform) / rate)


def fitted(samples):
    return Voice(samples.mean(axis=0), np.cov(samples.T, bias=True), len(samples))


def test_the_level_does_not_matter():
    assert heard(speech()).distance(heard(1e-3 * speech())) == pytest.approx(0, abs=1e-4)


def test_the_distance_is_minus_the_log_of_the_overlap():
    rng = np.random.default_rng(0)
    voices = [fitted(rng.standard_normal((9, 2)) + shift) for shift in (0, 1)]
    axis, step = np.linspace(-12, 12, 400, retstep=True)
    first, second = (
        multivariate_normal(own.mean, own.covariance).pdf(np.dstack(np.meshgrid(axis, axis))) for own in voices
    )
    assert voices[0].distance(voices[1]) == pytest.approx(-np.log(np.sqrt(first * second).sum() * step**2))


def test_joined_voices_are_the_voice_of_both_samples():
    samples = np.random.default_rng(0).standard_normal((30, 3)) + np.arange(30)[:, None]
    joined, whole = fitted(samples[:8]).joined(fitted(samples[8:])), fitted(samples)
    np.testing.assert_allclose(joined.mean, whole.mean)
    np.testing.assert_allclose(joined.covariance, whole.covariance)
    assert joined.seconds == whole.seconds


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("scrap", [np.zeros(160), speech()[20000:20010]])
def test_a_scrap_is_too_short_to_be_another_voice(scrap, rate):
    assert heard(speech()[:: RATE // rate], rate).resembles(heard(scrap, rate))
