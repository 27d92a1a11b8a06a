from dataclasses import replace

import numpy as np
import pytest
from simulate import RATE, record, speech

import mlbeam
from mlbeam.adapt import memory
from mlbeam.adapt.voice import Voice
from mlbeam.pipeline import pieces


def voice(seconds, mean=0.0):
    return Voice(np.full(4, mean), np.eye(4), seconds)


@pytest.fixture(scope="module")
def weights(room, sphinx):
    fitted = mlbeam.beamform(room, RATE, recognizer=sphinx, iterations=1).weights
    return lambda scale: replace(fitted, transform=replace(fitted.transform, matrix=scale * np.eye(13)))


def test_a_talker_who_was_heard_enough_keeps_their_transform(monkeypatch, sphinx):
    monkeypatch.setattr(memory, "ENOUGH_SECONDS", 5.0)
    monkeypatch.setattr(pieces, "_pool_seconds", lambda channels: 7.0)
    audio = np.hstack([record(np.tile(speech(), 2), 2, seed) for seed in (1, 2)])
    scenes = mlbeam.beamform(audio, RATE, recognizer=sphinx, iterations=1).scenes
    listened = [scene.runs[0][1] for scene in scenes if scene.likelihoods]
    assert listened[0] == 0
    assert any(start > 18 for start in listened)
    assert any(not scene.likelihoods and scene.runs[0][2] - scene.runs[0][1] > 3 for scene in scenes)


def test_short_scenes_in_one_place_add_up_to_a_transform_that_serves_for_a_time(weights):
    talkers, place = memory.Memory(), weights(1).beamformer
    talkers.keep(weights(1), voice(15))
    talkers.keep(weights(9), voice(2))
    assert talkers.recall(place, voice(10)) is None
    talkers.keep(weights(2), voice(5))
    for _ in range(memory.REUSES):
        np.testing.assert_allclose(talkers.recall(place, voice(20)).transform.matrix, 1.25 * np.eye(13))
    assert talkers.recall(place, voice(20)) is None


def test_two_voices_in_one_place_each_keep_their_own_transform(weights):
    talkers, place = memory.Memory(), weights(1).beamformer
    talkers.keep(weights(1), voice(20))
    assert talkers.recall(place, voice(20, mean=2)) is None
    talkers.keep(weights(3), voice(20, mean=2))
    assert talkers.recall(place, voice(20)).transform.matrix[0, 0] == 1
    assert talkers.recall(place, voice(20, mean=2)).transform.matrix[0, 0] == 3


@pytest.mark.parametrize(("second", "listens_again"), [("speech", False), ("other", True)])
def test_the_recognizer_listens_again_when_another_voice_takes_the_place(monkeypatch, sphinx, second, listens_again):
    monkeypatch.setattr(memory, "ENOUGH_SECONDS", 5.0)
    monkeypatch.setattr(pieces, "_pool_seconds", lambda channels: 20.0)
    source = np.concatenate([np.resize(speech(name), 19 * RATE) for name in ("speech", second)])
    scenes = mlbeam.beamform(record(source, 2), RATE, recognizer=sphinx, iterations=1, without=["tracking"]).scenes
    assert any(scene.likelihoods for scene in scenes[1:]) == listens_again
