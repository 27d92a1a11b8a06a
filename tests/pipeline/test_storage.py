"""tests/data holds a file of each released format version. They are never made again."""

import numpy as np
import pytest
import soundfile
from simulate import DATA, RATE, record, speech

import mlbeam
from mlbeam.pipeline.storage import load_auxiliary


def test_weights_survive_saving(tmp_path, room, sphinx):
    fitted = mlbeam.beamform(room, RATE, recognizer=sphinx, iterations=1)
    mlbeam.save_weights(tmp_path / "w.npz", fitted.weights)
    kept, loaded = (mlbeam.beamform(room, RATE, weights=own).audio for own in (fitted.weights, tmp_path / "w.npz"))
    np.testing.assert_array_equal(kept, loaded)
    assert np.std(loaded - fitted.audio) < 0.1 * fitted.audio.std()


@pytest.mark.parametrize("version", [1, 2])
def test_weights_of_each_version_do_what_they_did(version):
    audio = mlbeam.beamform(record(speech()[:RATE], 2), RATE, weights=DATA / f"weights-v{version}.npz").audio
    expected = soundfile.read(DATA / f"weights-v{version}.flac")[0]
    assert np.std(audio - expected) < 0.02 * expected.std()


@pytest.mark.parametrize("stage", ["reflections", "post-filter", "transform"])
def test_a_stage_of_stored_weights_can_be_left_out(stage):
    audio, stored = record(speech()[:RATE], 2), DATA / "weights-v2.npz"
    whole, less = (mlbeam.beamform(audio, RATE, weights=stored, without=off).audio for off in ([], [stage]))
    assert np.std(less - whole) > 0.02 * whole.std()


def test_auxiliary_models_of_version_1_open(sphinx):
    models = load_auxiliary(DATA / "auxiliary-v1.npz", sphinx, "cepstral")
    assert models.foreign_states
    assert models.cepstral.means[2, :2].tolist() == [78, 79]
    assert models.trained_log_mel.variances.tolist() == np.full((3, 25), 2).tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "needs a newer mlbeam"),
        ({"kind": "other"}, "not an mlbeam weights"),
        ({"beamformer.filters": np.zeros((2, 2, 2))}, "damaged"),
        ({"beamformer.reflections": np.zeros((513, 2, 2))}, "damaged"),
        ({"audio_shares": np.ones(3)}, "damaged"),
        ({"rate": np.array([None])}, "damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, change, message):
    np.savez(tmp_path / "w.npz", **dict(np.load(DATA / "weights-v1.npz")) | change)
    with pytest.raises(mlbeam.MlbeamError, match=f"w.npz: .*{message}"):
        mlbeam.load_weights(tmp_path / "w.npz")
