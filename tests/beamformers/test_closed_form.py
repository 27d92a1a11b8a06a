import numpy as np
import pytest
from simulate import RATE, delayed, record, speech

import mlbeam
from mlbeam.beamformers.closed_form import (
    blocking_matrix,
    distortionless,
    normalized_steering,
    prediction_error,
    principal_steering,
)
from mlbeam.beamformers.delays import estimate_arrivals
from mlbeam.beamformers.statistics import apply_filters, covariance, lower_scatter, smoothed, tap_stacks


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal((*shape, 2)).view(complex)[..., 0]


def literal_stack(subband, taps):
    frames = subband.shape[1]
    return np.vstack([np.pad(subband, ((0, 0), (lag, 0)))[:, :frames] for lag in range(taps)])


@pytest.mark.parametrize("step", [1, 2, 3])
@pytest.mark.parametrize("frames", [2, 20, 21])
def test_tap_stacks_against_a_literal_form(step, frames):
    subbands, taps = noise(3, 2, frames), np.array([5, 1, 4])
    emphasis = np.random.default_rng(1).uniform(1, 2, (3, len(range(0, frames, step))))
    for index, rows in enumerate(tap_stacks(subbands, taps, emphasis, step)):
        np.testing.assert_allclose(
            rows, literal_stack(subbands[index], taps[index])[:, ::step] * emphasis[index] ** 0.5
        )


@pytest.mark.parametrize("lead", [0, 1, 4])
def test_filtering_is_equation_17(lead):
    subbands, filters = noise(4, 3, 12), noise(4, 2, 5, 3, seed=1)
    filters[1, :, 2:] = filters[2] = 0
    longer = np.pad(subbands, ((0, 0), (0, 0), (0, lead)))
    literal = [filters[index].reshape(2, -1) @ literal_stack(longer[index], 5)[:, lead:] for index in range(4)]
    np.testing.assert_allclose(apply_filters(filters, subbands, lead), literal, atol=1e-12)


def test_single_precision_covariance_against_a_literal_form():
    subbands, emphasis = noise(3, 4, 50), np.random.default_rng(1).uniform(1, 2, (3, 50))
    literal = np.einsum("fit,fjt,ft->fij", subbands, subbands.conj(), emphasis) / 50
    np.testing.assert_allclose(covariance(subbands.astype(np.complex64), emphasis), literal, atol=1e-5)


def test_prediction_is_least_squares():
    rows = noise(9, 200)
    filters, left = prediction_error(lower_scatter(rows), 3)
    residual = rows[:3] - np.linalg.lstsq(rows[3:].T, rows[:3].T)[0].T @ rows[3:]
    np.testing.assert_allclose(filters @ rows, residual, atol=1e-3)
    np.testing.assert_allclose(left, residual @ residual.conj().T, atol=0.02)


def test_smoothing_against_a_literal_form():
    values = np.random.default_rng(0).random((12, 6))
    assert smoothed(values, 2, 0.25)[5, 3] == pytest.approx(values[3:8, 2:5].mean(axis=0) @ [0.25, 0.5, 0.25])


def test_the_minimum_power_gsc_is_equation_3():
    subbands, steering = noise(2, 4, 100), noise(2, 4, seed=1)
    weights, blocking = distortionless(covariance(subbands), steering), blocking_matrix(steering)
    for index, (snapshots, look) in enumerate(zip(subbands, steering, strict=True)):
        quiescent = look.conj() / np.vdot(look, look)
        active = np.linalg.lstsq((blocking[index] @ snapshots).T, quiescent @ snapshots)[0]
        np.testing.assert_allclose(weights[index], quiescent - active @ blocking[index], atol=1e-9)


@pytest.mark.parametrize("truth", [[0, 0.4, 1.3, -0.7], [0, 140.5, -310.2, 700]])
def test_delays_are_found_to_a_fraction_of_a_sample_with_polarity(truth):
    audio = record(speech(), delays=truth, rt60=0.3, snr=20) * np.float32([[1], [1], [-1], [0.1]])
    found = estimate_arrivals(audio, RATE)
    np.testing.assert_allclose(found.delays * RATE, truth, atol=0.1)
    assert found.polarity.tolist() == [1, 1, -1, 1]


@pytest.mark.parametrize("beamformer", ["gsc", "tap-gsc", "mvdr"])
def test_gscs_stay_distortionless_in_the_look_direction(sphinx, beamformer):
    look = np.array([0, 1.5, -2.25, 3]) / RATE
    audio = record(speech(), delays=look * RATE, rt60=0.3)
    settings = {"beamformer": beamformer, "taps": None if beamformer == "mvdr" else 3, "delays": look, "iterations": 1}
    start = mlbeam.beamform(audio, RATE, model="none", **settings).weights.beamformer
    tuned = mlbeam.beamform(audio, RATE, recognizer=sphinx, without=["anchor"], **settings).weights.beamformer
    assert np.abs(tuned.filters - start.filters).max() > 0.01
    np.testing.assert_allclose(tuned.response(look), start.response(look), atol=1e-3)
    if beamformer == "tap-gsc":  # its past taps are free, and one real gain for each bin makes up for what they take
        np.testing.assert_allclose(np.angle(tuned.response(look)), 0, atol=1e-3)
    else:
        wave = delayed(speech(), look * RATE)
        result = mlbeam.beamform(wave, RATE, weights=mlbeam.Weights(tuned, 4, RATE), without=["screening"])
        reference = wave[result.reference]
        assert np.std(result.audio - reference) < 0.05 * np.std(reference)


@pytest.mark.parametrize("channels", [1, 2, 9])
def test_the_principal_steering_against_a_full_decomposition(channels):
    frames = np.random.default_rng(0).normal(size=(2, 5, channels, 40)).view(complex)
    plain, weighted = frames @ frames.conj().swapaxes(2, 3)
    values, vectors = np.linalg.eig(plain @ np.linalg.inv(weighted))
    top = vectors[np.arange(5), :, values.real.argmax(axis=1)]
    np.testing.assert_allclose(principal_steering(plain, weighted), normalized_steering(top), atol=1e-9)
