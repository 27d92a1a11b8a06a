import numpy as np
import pytest
from scipy.signal import fftconvolve, welch
from simulate import RATE, clarity, record, speech

import mlbeam
from mlbeam.beamformers.reflections import as_taps, chained
from mlbeam.beamformers.statistics import apply_filters
from mlbeam.beamformers.weights import LEAD
from mlbeam.frontend.filter_bank import FilterBank

LINEAR = {"iterations": 0, "without": ["post-filter"]}


@pytest.mark.parametrize("stretch", [2, 4])
@pytest.mark.parametrize("rate", [8000, 16000])
def test_taps_act_as_the_response_does_on_samples(stretch, rate):
    rng, bank = np.random.default_rng(0), FilterBank.named("long", rate)
    signals, reach = rng.standard_normal((2, rate)), stretch * bank.hop // 2
    impulses = rng.standard_normal((2, 2 * reach + 1))
    literal = fftconvolve(signals, impulses, "same", axes=1).sum(axis=0)
    centred = np.roll(np.pad(impulses, ((0, 0), (0, stretch * bank.size - impulses.shape[1]))), -reach, axis=1)
    taps = as_taps(np.fft.rfft(centred).T, bank)
    found = bank.synthesise(apply_filters(taps[:, None], bank.subbands(signals), LEAD)[:, 0].T, rate)
    assert np.std((found - literal)[bank.size : -bank.size]) < 0.1 * literal.std()


def test_chained_filters_act_one_after_the_other():
    rng = np.random.default_rng(1)
    taps, filters, subbands = (rng.standard_normal(shape) + 0j for shape in ((3, 5, 2), (3, 2, 4, 6), (3, 6, 30)))
    literal = apply_filters(taps[:, None], apply_filters(filters, subbands))
    np.testing.assert_allclose(apply_filters(chained(taps, filters)[:, None], subbands), literal, atol=1e-4)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_talker_is_clearer_than_from_the_closed_form(sphinx, seed):
    source = np.r_[speech(), speech()[::-1]]
    audio = record(source, 4, seed)
    before = mlbeam.beamform(audio, RATE, model="none").audio
    after = mlbeam.beamform(audio, RATE, recognizer=sphinx, **LINEAR).audio
    assert clarity(after, source) > clarity(before, source) + 0.3


@pytest.mark.parametrize("channels", [1, 4])
def test_an_echo_that_every_microphone_shares_is_weakened(sphinx, channels):
    source, lag = speech(), 100
    audio = record(source + 0.7 * np.roll(source, lag), channels)

    def comb(waveform):
        return np.fft.irfft(np.log(welch(waveform, nperseg=1024)[1] / welch(source, nperseg=1024)[1]))[lag]

    before = mlbeam.beamform(audio, RATE, model="none").audio
    assert 0 < comb(mlbeam.beamform(audio, RATE, recognizer=sphinx, **LINEAR).audio) < 0.7 * comb(before)


@pytest.mark.parametrize(
    ("seconds", "rt60", "options"),
    [(1, 0.5, {}), (9, 0, {}), (9, 0.5, {"delays": [0, 0, 0, 0]}), (9, 0.5, {"beamformer": "gsc"})],
    ids=["short", "dry", "prescribed direction", "constrained structure"],
)
def test_there_is_no_correction_where_it_has_no_ground(sphinx, seconds, rt60, options):
    audio = record(speech()[: seconds * RATE], 4, rt60=rt60)
    assert mlbeam.beamform(audio, RATE, recognizer=sphinx, **LINEAR, **options).weights.beamformer.reflections is None
