import numpy as np
import pytest
from simulate import RATE, TEXT, best_clarity, clarity, record, speech

import mlbeam
from mlbeam.evaluate.wer import count_errors
from mlbeam.options import BEAMFORMERS, MODELS


def errors(words):
    return count_errors({"": TEXT}, {"": " ".join(words)}).total


@pytest.fixture(scope="module")
def default(room, sphinx):
    return mlbeam.beamform(room, RATE, recognizer=sphinx)


@pytest.fixture(scope="module")
def start(room, sphinx):
    return mlbeam.beamform(room, RATE, recognizer=sphinx, model="none")


def test_the_array_has_far_fewer_errors_than_one_microphone(room, sphinx, default):
    one = sphinx.decode([sphinx.front_end.cepstra(room[0])])[0]
    assert errors(default.words) < 0.4 * errors(word.text for word in one)
    heard = sphinx.decode([sphinx.front_end.cepstra(default.audio)])[0]
    assert errors(word.text for word in heard) < 0.4 * errors(word.text for word in one)


def test_the_recognizer_moves_the_weights_and_raises_the_likelihood(default, start):
    before, after = start.weights.beamformer.filters, default.weights.beamformer.filters
    assert np.linalg.norm(after - before) > 0.01 * np.linalg.norm(before)
    assert default.likelihoods[-1] > default.likelihoods[0] + 1
    assert start.likelihoods == []


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("beamformer", BEAMFORMERS)
def test_every_structure_runs_under_every_model(room, sphinx, beamformer, model):
    audio, source = room[:, : 5 * RATE], speech()[: 5 * RATE]
    result = mlbeam.beamform(audio, RATE, recognizer=sphinx, beamformer=beamformer, model=model, iterations=1)
    assert len(result.likelihoods) == (0 if model == "none" else 2)
    assert clarity(result.audio, source) > best_clarity(audio, source) - 1.5


@pytest.mark.parametrize("model", ["cepstral", "log-mel"])
@pytest.mark.parametrize("beamformer", ["filter-sum", "gsc", "delay-sum"])
def test_the_papers_recipe_moves_the_weights_from_delay_and_sum(room, sphinx, beamformer, model):
    literal = {"start": "delay-sum", "filter_bank": "paper", "optimizer": "cg", "beamformer": beamformer, "taps": 1}
    literal |= {"without": ["anchor", "post-filter", "transform"], "transcript": TEXT, "iterations": 1}
    before, after = (mlbeam.beamform(room, RATE, recognizer=sphinx, model=m, **literal) for m in ("none", model))
    assert np.abs(after.weights.beamformer.filters - before.weights.beamformer.filters).max() > 0.01
    assert np.any(after.delays != before.delays) == (beamformer == "delay-sum")


@pytest.mark.parametrize(
    "change",
    [
        *({"without": [stage]} for stage in ("reflections", "post-filter", "refinement", "anchor", "transform")),
        {"taps": 1},
        {"optimizer": "cg"},
        {"enhance": "before"},
        {"enhance": "after"},
    ],
    ids=str,
)
def test_no_stage_silently_does_nothing(room, sphinx, default, change):
    other = mlbeam.beamform(room, RATE, recognizer=sphinx, **change).audio
    assert np.std(other - default.audio) > 0.003 * default.audio.std()


def test_screening_does_something(room):
    audio = room * (np.arange(room.shape[1]) < [[50000], [1e9], [1e9], [1e9]])
    on, off = (mlbeam.beamform(audio, RATE, model="none", without=[*off, "tracking"]) for off in ([], ["screening"]))
    assert clarity(on.audio, speech()) > clarity(off.audio, speech())


def test_transcripts_as_people_write_them(room, sphinx, caplog):
    words = TEXT.split()
    untidy = f"[NOISE] {' '.join(words[:5]).upper()}, <unk> “{' '.join(words[5:])}”..."
    clean, same = (
        mlbeam.beamform(room, RATE, recognizer=sphinx, transcript=text, iterations=1) for text in (TEXT, untidy)
    )
    np.testing.assert_array_equal(clean.audio, same.audio)
    unknown = mlbeam.beamform(room, RATE, recognizer=sphinx, transcript=" ".join([*words[:3], "Zxqwv", *words[4:]]))
    assert unknown.likelihoods
    assert "left out" not in caplog.text


@pytest.mark.parametrize(
    ("seconds", "transcript"),
    [
        (1, "one two three four five six " * 5),
        (9, "purple elephants rarely negotiate with " * 4),
        (9, "hello"),
        (9, "[noise]"),
    ],
)
def test_a_wrong_transcript_is_reported_and_keeps_the_start(room, sphinx, caplog, seconds, transcript):
    audio = room[:, : seconds * RATE]
    result = mlbeam.beamform(audio, RATE, recognizer=sphinx, transcript=transcript)
    assert "the transcript" in caplog.text
    assert result.weights.transform is None
    start = mlbeam.beamform(audio, RATE, model="none")
    np.testing.assert_array_equal(result.weights.beamformer.filters, start.weights.beamformer.filters)


@pytest.mark.parametrize("channels", [1, 4])
def test_clean_speech_is_not_harmed(sphinx, channels):
    audio = record(speech(), channels, rt60=0, snr=50)
    assert clarity(mlbeam.beamform(audio, RATE, model="none").audio, speech()) > 30
    stock = errors(word.text for word in sphinx.decode([sphinx.front_end.cepstra(audio[0])])[0])
    assert errors(mlbeam.beamform(audio, RATE, recognizer=sphinx).words) <= stock + 1


def test_a_recognizer_of_ones_own_steers_through_the_protocol(room, sphinx, default):
    class Mine:
        front_end, mixtures, calls = sphinx.front_end, sphinx.mixtures, 0

        def decode(self, cepstra):
            return [[mlbeam.Word("mine", 0, 1)] for _ in cepstra]

        def align(self, cepstra, transcripts=None):
            self.calls += 1
            return sphinx.align(cepstra, transcripts)

    result = mlbeam.beamform(room, RATE, recognizer=(mine := Mine()))
    assert mine.calls >= 1
    assert result.words == ["mine"]
    np.testing.assert_array_equal(result.audio, default.audio)
