import functools
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import soxr
from simulate import RATE, best_clarity, clarity, record, speech

import mlbeam
from mlbeam import MlbeamError, Stream
from mlbeam.adapt.polish import Polish, Polisher

SOURCE = speech()[: 6 * RATE]
ROOM = record(SOURCE, 4, seed=1, snr=20)
LATE = np.s_[..., 3 * RATE :]


def streamed(audio, rate=RATE, cuts=(), **options):
    stream = Stream(len(audio), rate, **{"model": "none"} | options)
    output = np.concatenate([*map(stream.process, np.split(audio, cuts, axis=1)), stream.close()])
    assert output.shape == audio.shape[1:] and np.isfinite(output).all()
    return output


@functools.cache
def usual():
    return streamed(ROOM)


def late_gain(output, audio, source=SOURCE):
    return clarity(output[LATE], source[LATE]) - best_clarity(audio[LATE], source[LATE])


def test_it_beats_the_best_microphone():
    assert late_gain(usual(), ROOM) > 3


def test_the_talker_keeps_their_level_as_the_taps_come_in():
    direct = record(SOURCE, 1, rt60=0)[0]
    assert 20 * np.log10(usual()[LATE].std() / direct[LATE].std()) == pytest.approx(0, abs=3)


def test_chunk_size_changes_nothing():
    audio = ROOM[:, : 2 * RATE]
    cuts = np.sort(np.r_[0, 1, 2, 2, np.random.default_rng(0).integers(0, 2 * RATE, 150)])
    np.testing.assert_array_equal(streamed(audio, cuts=cuts), streamed(audio))


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_delay_and_time_line(rate):
    source = soxr.resample(SOURCE[: RATE // 2 * 3], RATE, rate)
    stream, parts, step = Stream(2, rate, model="none"), [], 101
    for first in range(0, len(source), step):
        parts.append(stream.process(np.tile(source[first : first + step], (2, 1))))
        assert min(first + step, len(source)) - sum(map(len, parts)) <= stream.delay * rate <= 0.1 * rate
    output = np.concatenate([*parts, stream.flush()])
    assert len(output) == len(source)
    assert np.argmax([np.dot(output, np.roll(source, lag)) for lag in range(-20, 21)]) == 20


@pytest.mark.parametrize("samples", [0, 1, 255, 256, 1025])
def test_short_input_keeps_its_length(samples):
    assert len(streamed(ROOM[:, :samples])) == samples


@pytest.mark.parametrize("level", [1e-7, 3e4])
def test_level_changes_nothing(level):
    output = streamed(ROOM[:, : 2 * RATE] * level)[: RATE * 3 // 2] / level
    assert np.std(output - usual()[: len(output)]) < 0.01 * output.std()


def test_integers_are_pcm():
    pcm = (ROOM[:, :8000] * 20000).astype(np.int16)
    np.testing.assert_array_equal(streamed(pcm), streamed(pcm / 32768))


@pytest.mark.parametrize(
    ("fault", "start"), [("dead", 0), ("nan", 2.5), ("constant", 2.5), ("hiss", 0), ("hiss", 2.5), ("copy", 0)]
)
def test_a_first_microphone_that_goes_bad(fault, start, caplog):
    audio, bad = ROOM.copy(), np.s_[int(start * RATE) :]
    hiss = 10 * ROOM.std() * np.random.default_rng(0).standard_normal(len(SOURCE))
    audio[0, bad] = {"dead": 0, "nan": np.nan, "constant": 0.5, "hiss": hiss[bad], "copy": audio[1, bad]}[fault]
    assert late_gain(streamed(audio), audio) > 1
    assert ("channel 2: duplicates" if fault == "copy" else "dropped channel 1") in caplog.text


@pytest.mark.parametrize("level", [0, 10])
def test_one_good_microphone_of_two(level):
    audio = ROOM[:2].copy()
    audio[0] = level * ROOM.std() * np.random.default_rng(0).standard_normal(len(SOURCE))
    assert late_gain(streamed(audio), audio) > -1


def test_a_microphone_that_recovers_is_taken_back(caplog):
    audio = ROOM.copy()
    audio[2, 8000:12000] = 0
    assert late_gain(streamed(audio), audio) > -1
    assert "channel 3 is back" in caplog.text


def test_it_adapts_afresh_when_a_microphone_becomes_a_copy():
    audio, last = ROOM.copy(), np.s_[..., 5 * RATE :]
    audio[0, 40000:] = audio[1, 40000:]
    assert clarity(streamed(audio)[last], SOURCE[last]) > best_clarity(audio[last], SOURCE[last]) + 1


def test_clean_speech_comes_to_no_harm():
    assert clarity(streamed(record(SOURCE, 4, rt60=0, snr=60)), SOURCE) > 35


def test_the_most_channels():
    source = SOURCE[: 5 * RATE]
    audio = record(source, 32, seed=2)
    assert late_gain(streamed(audio), audio, source) > 0


@pytest.mark.parametrize("level", [0, 0.1])
def test_a_long_silence_takes_nothing_away(level):
    silence = level * ROOM.std() * np.random.default_rng(0).standard_normal((4, 6 * RATE))
    first = SOURCE[: 2 * RATE]
    output = streamed(np.concatenate([ROOM, silence, ROOM[:, : len(first)]], axis=1))
    assert clarity(output[-len(first) :], first) > clarity(output[: len(first)], first) + 2
    assert output[7 * RATE : 11 * RATE].any() == bool(level)


def test_it_follows_a_talker_who_moves():
    moved = record(SOURCE, 4, seed=5, snr=20)
    assert late_gain(streamed(np.concatenate([ROOM, moved], axis=1))[len(SOURCE) :], moved) > 1


@pytest.mark.parametrize(("rate", "lag"), [(RATE, 0), (44100, 200)])
def test_weights_help_from_the_first_sample(rate, lag, tmp_path):
    audio = ROOM.copy()
    audio[2] = np.roll(audio[2], lag)
    audio = soxr.resample(audio.T, RATE, rate).T
    mlbeam.save_weights(tmp_path / "w.npz", mlbeam.beamform(audio, rate, model="none").weights)
    cold, warm = (
        clarity(soxr.resample(streamed(audio[:, : 2 * rate], rate, weights=weights), rate, RATE), SOURCE[: 2 * RATE])
        for weights in (None, tmp_path / "w.npz")
    )
    assert warm > cold + 2
    with pytest.raises(MlbeamError, match="weights are for 4 channels"):
        Stream(3, rate, weights=tmp_path / "w.npz")


def test_weights_for_another_place_are_given_up():
    weights = mlbeam.beamform(record(SOURCE, 4, seed=5), RATE, model="none").weights
    assert late_gain(streamed(ROOM, weights=weights), ROOM) > 2


def test_refinements_reach_the_later_output():
    audio = np.concatenate([ROOM, np.zeros((4, RATE), np.float32), ROOM[:, : 3 * RATE]], axis=1)
    plain, refined = streamed(audio), streamed(audio, model="mixture", wait=True)
    np.testing.assert_array_equal(refined[: 3 * RATE], plain[: 3 * RATE])
    after, source = np.s_[7 * RATE :], SOURCE[: 3 * RATE]
    assert np.std((refined - plain)[after]) > 0.02 * plain[after].std()
    assert clarity(refined[after], source) > best_clarity(audio[:, after], source)


def test_refined_weights_filter_the_past_of_the_output():
    rng, polisher = np.random.default_rng(0), Polisher(3)
    frames, weights = rng.standard_normal((9, 3, 2)) @ [1, 1j], rng.standard_normal((3, 4, 2)) @ [1, 1j]
    polisher.polish = Polish(weights, np.ones((1, 3)), np.zeros((1, 3)))
    literal = [np.convolve(own, [1, *taps])[:9] for own, taps in zip(frames.T, weights, strict=True)]
    np.testing.assert_allclose([polisher(frame, True) for frame in frames], np.transpose(literal))


def test_audio_flows_while_the_recognizer_is_stuck_and_its_death_is_reported():
    with Stream(4, RATE) as stream:
        worker = stream._refiner.process
        os.kill(worker.pid, signal.SIGSTOP)
        try:
            np.testing.assert_array_equal(stream.process(ROOM[:, :RATE])[:8000], usual()[:8000])
        finally:
            worker.kill()
        with pytest.raises(MlbeamError, match="has died"):
            stream.close()


def test_a_script_needs_no_main_guard_and_leaves_no_process(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import mlbeam\nstream = mlbeam.Stream(2, 16000)\nprint(stream._refiner.process.pid)\n")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert not done.stderr
    with pytest.raises(ProcessLookupError):
        os.kill(int(done.stdout), 0)


@pytest.mark.parametrize(
    "change",
    [{"channels": 1}, {"channels": 33}, {"rate": 100}, {"rate": 16000.5}, {"taps": 0}, {"taps": 99}, {"model": "x"}],
)
def test_limits(change):
    with pytest.raises(MlbeamError, match=next(iter(change))):
        Stream(**{"channels": 4, "rate": RATE} | change)


def test_bad_chunks_and_a_closed_stream():
    stream = Stream(2, RATE, model="none")
    for chunk in (np.zeros((100, 2)), np.zeros(2), np.zeros((2, 5), complex), [[1], [1, 2]]):
        with pytest.raises(MlbeamError, match="chunk"):
            stream.process(chunk)
    stream.close()
    with pytest.raises(MlbeamError, match="closed"):
        stream.process(np.zeros((2, 5)))
