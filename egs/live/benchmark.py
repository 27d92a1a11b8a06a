"""`mlbeam stream` against nara_wpe's online form, and through an hour that is mostly silence."""

import sys
import tempfile
from collections import ChainMap
from pathlib import Path

import common
import numpy as np
import peers
from common import RATE

from mlbeam import Stream

REPEATS = 5  # of the speech in the hour
SILENCE_DB = -40  # of the hiss that fills every other gap; the rest are digital zeros


def by_command(audio, *options):
    with tempfile.TemporaryFile() as raw:
        raw.write(np.rint(audio.T * 32768).astype("<i2").tobytes())
        raw.seek(0)
        done = common.mlbeam("stream", "--channels", len(audio), *options, stdin=raw)
    return np.frombuffer(done.stdout, "<i2"), done.cpu


SYSTEMS = {
    "nara_wpe, online": lambda audio: common.timed(peers.nara_wpe_online, audio),
    "mlbeam stream --model none": lambda audio: by_command(audio, "--model", "none"),
    "mlbeam stream --wait": lambda audio: by_command(audio, "--wait"),
}


def joined(utterances):
    return np.concatenate(list(utterances.values()), axis=1)


def words_in(output, utterances):
    ends = np.cumsum([audio.shape[1] for audio in utterances.values()])
    return common.stock_words(dict(zip(utterances, np.split(output, ends[:-1]), strict=True)))


def heard(system, utterances):
    output, cpu = SYSTEMS[system](joined(utterances))
    return words_in(output, utterances), cpu


def compare(speakers, text):
    seconds, rows, peer = sum(joined(own).shape[1] for own in speakers) / RATE, [], None
    runs = common.side_by_side(
        {(name, index): (heard, name, own) for name in SYSTEMS for index, own in enumerate(speakers)}
    )
    for name in SYSTEMS:
        own = [runs[name, index] for index in range(len(speakers))]
        words, cpu = dict(ChainMap(*(words for words, _ in own))), sum(cpu for _, cpu in own)
        peer, errors = peer or cpu, common.wer(text, words)
        rows.append([name, f"{cpu / seconds:.2f}", peer / cpu, common.with_interval(errors)])
    return f"{seconds:.0f} s, {errors.words} words\n\n" + common.table(["", "CPU s/s", "speed", "WER (95%)"], rows)


def longest_wait(audio):
    """Milliseconds from a sample's arrival to its output, when they arrive one at a time."""
    stream, made, most = Stream(len(audio), RATE, model="none"), 0, 0
    for taken in range(1, RATE // 4):
        most = max(most, taken - made)
        made += len(stream.process(audio[:, taken - 1 : taken]))
    return 1000 * most / RATE


def hour(utterances, text):
    audio, rng = joined(utterances), np.random.default_rng(0)
    stream, hiss = Stream(len(audio), RATE, model="none"), audio.std() * 10 ** (SILENCE_DB / 20)
    gap = int(np.ceil((3600 - REPEATS * audio.shape[1] / RATE) / (REPEATS - 1)))
    outputs, starts, taken = [], [], 0
    for repeat in range(REPEATS):
        for _ in range(gap * bool(repeat)):
            noise = (
                rng.standard_normal((len(audio), RATE), np.float32) if repeat % 2 == 0 else np.zeros((len(audio), RATE))
            )
            outputs.append(stream.process(hiss * noise))
            taken += RATE
        starts.append(taken)
        outputs.append(stream.process(audio))
        taken += audio.shape[1]
    output = np.concatenate([*outputs, stream.close()])
    rows = []
    for start in (starts[0], starts[-1]):
        said = output[start : start + audio.shape[1]]
        errors = common.wer(text, words_in(said, utterances))
        rows.append(
            [f"{start / RATE:.0f} s", 20 * float(np.log10(said.std() / audio.std())), common.with_interval(errors)]
        )
    return (
        f"The first speaker {REPEATS} times in {taken / RATE:.0f} s, with --model none. The gaps of {gap} s\n"
        f"are digital zeros and hiss at {SILENCE_DB} dB in turn.\nSamples in: {taken}; out: {len(output)}; "
        f"not finite: {np.count_nonzero(~np.isfinite(output))}.\n\n"
    ) + common.table(["speech from", "gain, dB", "WER (95%)"], rows)


def main(_, path, *scenes):
    data = common.Data(Path(path))
    if unknown := set(scenes) - set(data.scene_of.values()):
        sys.exit(f"{path} has no scene {', '.join(sorted(unknown))}")
    chosen = {who: names for who, names in data.speakers.items() if not scenes or data.scene_of[names[0]] in scenes}
    audio = data.audio()
    speakers = [{name: audio[name] for name in names} for names in chosen.values()]
    del audio
    first = joined(speakers[0])
    listed = ", ".join(f"{who} ({data.scene_of[names[0]]})" for who, names in chosen.items())
    report = [
        f"egs/live/run.sh {' '.join([Path(path).name, *scenes])}\n{common.machine()}\n",
        f"Speakers, {len(chosen)} of {len(data.speakers)}: {listed}; {len(first)} channels.\n"
        "Each one's utterances are one stream, from a cold start. WER is stock pocketsphinx's. CPU time is\n"
        "for a second of audio; mlbeam's is that of the whole command, start-up and recognizer included.\n",
        f"Algorithmic delay: {longest_wait(first):.0f} ms\n",
        compare(speakers, data.text),
        hour(speakers[0], data.text),
    ]
    print("\n".join(report), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
