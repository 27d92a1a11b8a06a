import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt
from simulate import RATE, best_clarity, clarity, record, speech

import mlbeam


def two_places(first, second, quieter=1.0):
    """Each signal from a place of its own."""
    return record(first, 4, seed=1, snr=35) + quieter * record(second, 4, seed=2, snr=35)


@pytest.mark.parametrize("quieter", [1, 0.3])
def test_no_turn_is_cancelled(quieter):
    one, other = speech(), speech("other")
    turns = [one[: 4 * RATE], other[: 2 * RATE], one[4 * RATE :], other[2 * RATE :]]
    first, second = (np.concatenate([turn * (index % 2 == who) for index, turn in enumerate(turns)]) for who in (0, 1))
    audio = two_places(first, second, quieter)
    result = mlbeam.beamform(audio, RATE, model="none")
    assert len(result.scenes) == 2
    edges = np.cumsum([0, *map(len, turns)])
    for turn, start, stop in zip(turns, edges, edges[1:], strict=False):
        assert result.audio[start:stop].std() > 0.25 * audio[0, start:stop].std()
        assert clarity(result.audio[start:stop], turn) > best_clarity(audio[:, start:stop], turn)


def test_a_talker_who_moves_in_mid_sentence_is_followed():
    source = np.tile(speech(), 2)
    before = np.arange(len(source)) < 10.7 * RATE
    audio = two_places(source * before, source * ~before)
    tracked, fixed = (mlbeam.beamform(audio, RATE, model="none", without=off) for off in ([], ["tracking"]))
    assert sorted(start for scene in tracked.scenes for _, start, _ in scene.runs) == pytest.approx([0, 10.7], abs=0.4)
    worst = [min(clarity(own.audio[half], source[half]) for half in (before, ~before)) for own in (tracked, fixed)]
    assert worst[0] > worst[1] + 1


def test_a_rival_who_talks_throughout_stays_suppressed_in_pauses():
    source = np.r_[speech(), np.zeros(2 * RATE), speech()]
    audio = two_places(source, np.resize(speech("other"), len(source)), 0.35)
    result, pause = mlbeam.beamform(audio, RATE, model="none"), slice(10 * RATE, 11 * RATE)
    assert len(result.scenes) == 1
    assert result.audio[pause].std() / result.audio.std() < 0.5 * audio[0, pause].std() / audio[0].std()


def test_a_rival_who_is_louder_in_the_high_bands_does_not_take_them():
    source, high = speech(), butter(8, 3000, "highpass", fs=RATE, output="sos")
    rival = np.resize(speech("other"), len(source))
    hissing = sosfiltfilt(high, rival)
    audio = two_places(source, 0.2 * rival + hissing * 1.5 * sosfiltfilt(high, source).std() / hissing.std())
    output = sosfiltfilt(high, mlbeam.beamform(audio, RATE, model="none").audio)
    assert clarity(output, sosfiltfilt(high, source)) > clarity(output, hissing) + 3
