"""The audio that compare.py wrote, heard by recognizers that did not steer. Arguments as for compare.py,
with a clean.scp in each directory."""

import functools
import sys
from pathlib import Path

import common
import numpy as np
import torch
from transformers import AutoProcessor, Wav2Vec2ForCTC, WhisperForConditionalGeneration, logging

WHISPER, WAV2VEC2 = "openai/whisper-tiny", "facebook/wav2vec2-base-960h"
MOST_TOKENS = 100  # of an utterance: noise can set off endless repeating
BATCH = 32
ROWS = {"peer": "peer", "closed form": "closed-form", "+ post-filter": "post-filter", "default": "transform"}


@functools.cache
def load(name, kind):
    logging.set_verbosity_error()
    return AutoProcessor.from_pretrained(name), kind.from_pretrained(name)


def whisper(waveforms):
    processor, model = load(WHISPER, WhisperForConditionalGeneration)
    for first in range(0, len(waveforms), BATCH):
        features = processor(waveforms[first : first + BATCH], sampling_rate=common.RATE, return_tensors="pt")
        tokens = model.generate(features.input_features, language="en", task="transcribe", max_new_tokens=MOST_TOKENS)
        yield from processor.batch_decode(tokens, skip_special_tokens=True)


def wav2vec2(waveforms):
    processor, model = load(WAV2VEC2, Wav2Vec2ForCTC)
    for waveform in waveforms:  # singly, because padding changes its output
        samples = processor(waveform, sampling_rate=common.RATE, return_tensors="pt").input_values
        yield from processor.batch_decode(model(samples).logits.argmax(-1))


def transcribe(recognizer, scp):
    audio = common.read_audio(scp)
    with torch.inference_mode():
        words = recognizer([samples[0] / np.abs(samples[0]).max() for samples in audio.values()])
        return dict(zip(audio, words, strict=True))


def table(recognizer, work, paths):
    texts = {path: common.Data(path).text for path in paths}
    jobs = {(path, "dry"): path / "clean.scp" for path in paths}
    jobs |= {(path, row): work / path.name / folder / "wav.scp" for path in paths for row, folder in ROWS.items()}
    words = common.side_by_side({key: (transcribe, recognizer, scp) for key, scp in jobs.items()})
    sets = {path.name: {row: common.wer(texts[path], words[path, row]) for row in ("dry", *ROWS)} for path in paths}
    sets["all"] = common.pool(list(sets.values()))
    rows = [
        [
            name,
            *(own.rate for own in errors.values()),
            *(common.with_interval(errors["default"] - errors[row], "+") for row in ("closed form", "peer")),
        ]
        for name, errors in sets.items()
    ]
    return common.table(["set", "dry", *ROWS, "default - closed form", "default - peer"], rows)


def main(work, *paths):
    print("WER in percent, with 95% bootstrap intervals over utterances. The columns are those of RESULTS.")
    for name, recognizer in ((WHISPER, whisper), (WAV2VEC2, wav2vec2)):
        print(f"\n== {name}\n\n{table(recognizer, work, paths)}", end="", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
