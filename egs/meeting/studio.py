"""Renders meetings from a folder of speech/ (UTTERANCE.flac and text) and rooms/ (ROOM_a.wav and ROOM_b.wav: the
responses of an 8-channel array to two places)."""

import common
import numpy as np
import soundfile
from scipy.signal import fftconvolve

from mlbeam.io.tables import read_table

RATE = common.RATE
ROOM = "reverb2_far"
NOISE_DB = -30


class Studio:
    def __init__(self, folder):
        self.folder, self.text = folder, read_table(folder / "speech" / "text")
        self.rng = np.random.default_rng(0)
        speakers = sorted({name.partition("-")[0] for name in self.text})
        self.said = [[name for name in sorted(self.text) if name.startswith(f"{speaker}-")] for speaker in speakers]

    def dry(self, name):
        speech = soundfile.read(self.folder / "speech" / f"{name}.flac")[0]
        return 0.03 * speech / speech.std()

    def heard(self, speech, room, place):
        response = soundfile.read(self.folder / "rooms" / f"{room}_{place}.wav")[0].T
        response = response[:, np.abs(response[0]).argmax() - 100 :]
        return fftconvolve(speech[None], response / np.linalg.norm(response[0]))[:, : len(speech)]

    def noisy(self, audio):
        return audio + self.rng.normal(0, 0.03 * 10 ** (NOISE_DB / 20), audio.shape)

    def turn(self, name, room, place, level=1.0):
        return self.noisy(level * self.heard(np.pad(self.dry(name), (0, RATE // 2)), room, place))

    def moving(self, names, room):
        """The talker changes place in the middle of each utterance."""
        parts = [self.dry(name) for name in names]
        speech = np.concatenate(parts)
        moved = np.concatenate(
            [(np.arange(len(part)) > len(part) / 2) == index % 2 for index, part in enumerate(parts)]
        )
        return self.noisy(self.heard(speech * moved, room, "a") + self.heard(speech * ~moved, room, "b"))

    def turns(self, names, room):
        """Two talkers in turn, the second 6 dB quieter."""
        return np.hstack(
            [self.turn(name, room, "ab"[index % 2], 1 - index % 2 / 2) for index, name in enumerate(names)]
        )

    def meeting(self, path, seconds):
        """Two talkers in turn, one pair after another. Returns the words of the turns that fit."""
        pairs = zip(self.said[::2], self.said[1::2], strict=False)
        names = [name for one, other in pairs for turn in zip(one, other, strict=False) for name in turn]
        words, left = [], seconds * RATE
        with soundfile.SoundFile(path, "w", RATE, 8, "PCM_16") as file:
            for index, name in enumerate(names * 3):
                if (audio := self.turn(name, ROOM, "ab"[index % 2])).shape[1] > left:
                    break
                file.write(audio.T)
                words.append(self.text[name])
                left -= audio.shape[1]
            file.write(self.noisy(np.zeros((8, left))).T)
        return " ".join(words)
