"""Every gradient of the M-step against finite differences, in double precision."""

from dataclasses import replace

import numpy as np
import pytest
from gradients import assert_gradient, assert_pullback
from simulate import RATE, record, speech

from mlbeam.adapt.chain import FeatureChain
from mlbeam.adapt.criterion import Criterion
from mlbeam.adapt.e_step import informative
from mlbeam.adapt.freedom import DelaysAndGains, FreeWeights
from mlbeam.adapt.imprint import imprint, restrained
from mlbeam.adapt.optimize import objective
from mlbeam.adapt.refine import Streams, band_forward, model_forward
from mlbeam.adapt.transform import Transform, fit_transform, matrix_forward
from mlbeam.auxiliary.gaussian import GaussianModel
from mlbeam.auxiliary.targets import Targets
from mlbeam.beamformers.closed_form import Observation
from mlbeam.beamformers.delays import estimate_arrivals
from mlbeam.beamformers.statistics import apply_filters
from mlbeam.beamformers.structures import start_structure, wire
from mlbeam.frontend.filter_bank import FilterBank, power
from mlbeam.options import BEAMFORMERS, Options

SPANS = [slice(100, 14000), slice(15000, 30000)]


def problem(front_end, beamformer, bank="long"):
    audio = record(speech()[RATE : 3 * RATE], 3).astype(np.float64)
    arrivals = estimate_arrivals(audio, RATE)
    wiring = wire(audio, range(3), FilterBank.named(bank, RATE), RATE, arrivals, equalize=True)
    subbands = wiring.subbands(audio)
    seen = Observation(subbands, wiring.frequencies, *np.ones((2, subbands.shape[2]), bool))
    options = Options(beamformer, taps=None if beamformer in ("delay-sum", "mvdr") else 3)
    start = start_structure(seen, wiring, arrivals, options, "test")
    output, signals = start.beamformer.output(subbands), apply_filters(start.free_streams(), subbands)
    freedom = FreeWeights.whitening(signals, output, seen.emphasis(power(output)))
    streams = Streams(output, signals, DelaysAndGains(seen.frequencies, 3) if beamformer == "delay-sum" else freedom)
    gain = np.random.default_rng(0).uniform(0.5, 1, output.shape)
    return streams, FeatureChain(front_end, wiring.bank, SPANS, output, gain)


def random_criterion(shape, keep_spread=True):
    rng = np.random.default_rng(1)
    targets = Targets(rng.standard_normal(shape), rng.uniform(0.01, 0.1, shape), np.zeros(shape[0]))
    return Criterion(targets, rng.random(shape[0]) < 0.8, keep_spread)


def assert_objective(forward, size, keep_spread=True):
    point = np.random.default_rng(2).normal(0, 0.05, size)
    assert_gradient(objective(forward, random_criterion(forward(point)[0].shape, keep_spread), 0.01), point)


@pytest.mark.parametrize("bank", ["long", "paper"])
@pytest.mark.parametrize("domain", ["cepstral", "log-mel"])
@pytest.mark.parametrize("beamformer", BEAMFORMERS)
def test_gradient_at_the_weights(sphinx, beamformer, domain, bank):
    streams, chain = problem(sphinx.front_end, beamformer, bank)
    transform = Transform(np.eye(13) + np.random.default_rng(3).normal(0, 0.1, (13, 13)), 0.2)
    forward = model_forward(streams, chain, transform if domain == "cepstral" else None)
    assert_objective(forward, streams.freedom.size, keep_spread=bank == "long")


def test_gradient_of_one_band_with_weights_of_its_own(sphinx):
    streams, chain = problem(sphinx.front_end, "gsc")
    own = Streams(streams.fixed[40:50], streams.streams[40:50], FreeWeights(streams.freedom.basis[40:50]))
    frame_of = np.arange(sum(chain.lengths)) * 5 // 8
    forward = band_forward(own, chain.gain.T[40:50] ** 2, chain.first_log_energies[:, 7], frame_of, chain)
    assert_objective(forward, own.freedom.size)


def test_gradient_at_the_transform(sphinx):
    rng = np.random.default_rng(4)
    forward = matrix_forward(sphinx.front_end, rng.standard_normal((90, 13)), [40, 50], rng.uniform(1, 2, (13, 13)))
    assert_pullback(forward, np.zeros(169))
    assert_objective(forward, 169)


def test_the_spread_term_is_the_jacobian_of_a_linear_map():
    rng = np.random.default_rng(5)
    features, matrix = rng.normal(0, 100, (200, 4)), np.eye(4) + rng.normal(0, 0.2, (4, 4))
    kept, bare = random_criterion((200, 4)), random_criterion((200, 4), keep_spread=False)
    terms = [bare(own)[0] - kept(own)[0] for own in (features, features @ matrix)]
    assert terms[1] - terms[0] == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-3)


def test_the_transform_undoes_a_linear_distortion(sphinx):
    rng = np.random.default_rng(6)
    centres, states = rng.normal(0, 5, (50, 13)), np.repeat(rng.integers(50, size=300), 10)
    clean = centres[states] + rng.standard_normal((3000, 13))
    model = GaussianModel(np.pad(centres, ((0, 0), (0, 26))), np.r_[np.ones(13), np.full(26, 30.0)] * np.ones((50, 1)))
    distortion = np.eye(13) + rng.normal(0, 0.1, (13, 13))
    fitted = fit_transform(
        Transform.identity(sphinx.front_end),
        sphinx.front_end,
        clean @ distortion,
        [3000],
        model,
        states,
        states >= 0,
        6,
    )
    np.testing.assert_allclose(distortion @ fitted.matrix, np.eye(13), atol=0.08)


@pytest.mark.parametrize("mean_removal", ["utterance", "none"])
def test_the_features_that_are_given_out_are_those_that_were_fitted(sphinx, mean_removal):
    front_end = replace(sphinx.front_end, mean_removal=mean_removal)
    transform = Transform(np.eye(13) + np.random.default_rng(8).normal(0, 0.01, (13, 13)), 0.2)
    chain = problem(front_end, "gsc")[1]
    cepstra = chain.split(front_end.to_cepstra(chain.first_log_energies)[0])
    given = front_end.features([transform(front_end, own) for own in cepstra])
    np.testing.assert_allclose(np.concatenate(given), chain.features(chain.first_log_energies, transform)[0], atol=1e-3)


def test_a_transform_reaches_the_audio(sphinx):
    front_end, waveform = sphinx.front_end, record(speech(), 1)[0]
    before = front_end.cepstra(waveform)
    wanted = Transform(np.eye(13) + np.random.default_rng(7).normal(0, 0.08, (13, 13)), 0.0)(front_end, before)
    after = front_end.cepstra(imprint(waveform, wanted, front_end))
    assert np.std(after - wanted, axis=0).mean() < 0.4 * np.std(before - wanted, axis=0).mean()


def test_long_pauses_and_unaligned_frames_do_not_count():
    counted = informative(np.r_[[-1] * 5, [7] * 100, [8] * 3])
    assert np.flatnonzero(counted).tolist() == [*range(5, 45), 105, 106, 107]


def test_the_audio_takes_less_of_a_change_in_level_than_of_one_in_detail(sphinx):
    kept = restrained(np.ones((2, 13), np.float32), sphinx.front_end, np.array([0.2, 0.8]))
    np.testing.assert_allclose(kept, [[0.2, 0.3, 0.4, 0.5, 0.6, 0.7, *[0.8] * 7]] * 2, atol=1e-5)
    filter_bank = replace(sphinx.front_end, dct=np.eye(25))
    np.testing.assert_allclose(restrained(np.ones((1, 25)), filter_bank, np.array([0.2, 0.8])), 0.2)
