"""The beamformer paper's Table 1, and what each stage gives its structures. Arguments: a work folder, a data directory.

The data directory's utt2scene names end in the interference: -none, -music or -talker.
"""

import functools
import sys
from pathlib import Path

import common
import numpy as np

import mlbeam
from mlbeam.auxiliary.gaussian import cepstral_model, log_mel_model
from mlbeam.pipeline.output import level_for

CALIBRATION_SECONDS = 10
INTERFERENCE = ("none", "music", "talker")
LITERAL = {"start": "delay-sum", "filter_bank": "paper", "optimizer": "cg", "iterations": 1, "taps": 1}
LITERAL |= {"without": ["anchor", "post-filter", "transform"], "model": "cepstral", "beamformer": "filter-sum"}
ROWS = {
    "one channel": None,
    "delay-and-sum": {"beamformer": "delay-sum", "model": "none"},
    "literal LIMABEAM": LITERAL | {"model": "log-mel"},
    "literal CDML": LITERAL,
    "literal GSC-CDML": LITERAL | {"beamformer": "gsc"},
    "literal CDML, 3 taps": LITERAL | {"taps": 3},
    "literal modified GSC, 3 taps": LITERAL | {"beamformer": "tap-gsc", "taps": 3},
    "literal CDML, long filter bank": LITERAL | {"filter_bank": "long"},
    "literal CDML, unsupervised": LITERAL | {"unsupervised": True},
    "LIMABEAM": {"beamformer": "filter-sum", "model": "log-mel", "taps": 1},
    "CDML": {"beamformer": "filter-sum", "model": "cepstral", "taps": 1},
    "GSC-CDML": {"beamformer": "gsc", "model": "cepstral", "taps": 1},
    "modified GSC, many taps": {"model": "cepstral"},
    "the same, unsupervised": {"model": "cepstral", "unsupervised": True},
}
LEGEND = f"""\
Table 1. Each speaker's first utterances, {CALIBRATION_SECONDS} s or more, calibrate, and the rest are the test;
unsupervised rows adapt to the test itself. "literal" is the paper's recipe: a delay-and-sum start, 20 ms frames,
conjugate gradients, no anchor, no post-filter and no transform. The other rows have mlbeam's defaults for those. Each
cell is WER in percent / negative log-likelihood of a frame under the log-mel model / under the cepstral model, along
one alignment of the true words. CPU is seconds on one thread to fit and apply, for a second of all the audio,
decoding left out.
"""

sphinx = functools.cache(mlbeam.Sphinx)


def splits(data):
    """For each speaker: the calibration audio, its words, and the test utterances."""
    audio = data.audio()
    for names in data.speakers.values():
        count = 1 + np.searchsorted(
            np.cumsum([audio[name].shape[1] for name in names]), CALIBRATION_SECONDS * common.RATE
        )
        if names[count:]:
            said = " ".join(data.text[name] for name in names[:count])
            yield (
                np.hstack([audio[name] for name in names[:count]]),
                said,
                {name: audio[name] for name in names[count:]},
            )


def outputs(data, settings):
    """Each test utterance's waveform."""
    for calibration, said, test in splits(data):
        if settings is None:
            yield from ((name, audio[0]) for name, audio in test.items())
            continue
        options = {name: value for name, value in settings.items() if name != "unsupervised"}
        if "unsupervised" not in settings:
            options = {
                "weights": mlbeam.beamform(
                    calibration, common.RATE, recognizer=sphinx(), transcript=said, **options
                ).weights
            }
        joined = mlbeam.beamform(np.hstack(list(test.values())), common.RATE, recognizer=sphinx(), **options).audio
        yield from zip(test, np.split(joined, np.cumsum([audio.shape[1] for audio in test.values()])[:-1]), strict=True)


def observed(waveform):
    """Static cepstra, the recognizer's features, and centred log-mel energies."""
    front_end = sphinx().front_end
    logs = front_end.log_energies(front_end.energies(waveform * level_for(waveform, front_end))[0])[0]
    cepstra = front_end.to_cepstra(logs)[0]
    return cepstra, front_end.features([cepstra])[0], front_end.centring([cepstra])(logs)


def reference(data):
    """The true words aligned to the closed form's output, and the two models."""
    seen = {name: observed(waveform) for name, waveform in outputs(data, {"model": "none", "unsupervised": True})}
    states = {name: sphinx().align([own[0]], [data.text[name]])[0] for name, own in seen.items()}
    cepstral = cepstral_model(sphinx().mixtures)
    log_mel = log_mel_model(cepstral, *(np.vstack([own[part] for own in seen.values()]) for part in (1, 2)))
    return {name: path for name, path in states.items() if path is not None}, cepstral, log_mel


def table_row(data, settings, states, cepstral, log_mel):
    sphinx().mixtures  # noqa: B018 - loaded before the clock starts
    waveforms, cpu = common.timed(lambda: dict(outputs(data, settings)))
    seen = {name: observed(waveform) for name, waveform in waveforms.items()}
    words = {name: " ".join(word.text for word in sphinx().decode([own[0]])[0]) for name, own in seen.items()}
    cells = []
    for interference in INTERFERENCE:
        names = [name for name in seen if data.scene_of[name].endswith(interference)]
        costs = [
            -np.concatenate(
                [
                    model.targets(seen[name][part], states[name]).log_likelihoods[states[name] >= 0]
                    for name in names
                    if name in states
                ]
            ).mean()
            for part, model in ((2, log_mel), (1, cepstral))
        ]
        cells.append("{:.1f} / {:.1f} / {:.1f}".format(common.wer(data.text, words, names).rate, *costs))
    return [*cells, common.with_interval(common.wer(data.text, words)), f"{cpu / data.seconds:.3f}"]


def stages(data):
    runs = {"delay-sum": ["--beamformer", "delay-sum", "--model", "none"]}
    runs["start (the same for both)"] = ["--beamformer", "gsc", "--taps", 1, "--model", "none"]
    for structure in ("filter-sum", "gsc"):
        options = ["--beamformer", structure, "--taps", 1, "--model", "cepstral"]
        runs[f"{structure} + weights"] = [*options, "--without", "reflections,post-filter,transform"]
        runs[f"{structure} + every stage"] = options
    decode = common.decode, data.path, "--without", "speaker-model"  # the same acoustic model in every row
    results = common.side_by_side({name: (*decode, *options) for name, options in runs.items()})
    errors = {name: common.wer(data.text, words) for name, (words, _) in results.items()}
    rows = [
        [
            name,
            common.with_interval(own),
            common.with_interval(own - errors["delay-sum"], "+"),
            f"{results[name][1] / data.seconds:.3f}",
        ]
        for name, own in errors.items()
    ]
    print("Unsupervised `mlbeam decode --model cepstral --taps 1` on the whole set. CPU is of the whole command.\n")
    print(common.table(["", "WER", "against delay-sum", "CPU"], rows), flush=True)


def main(_, path):
    data = common.Data(path)
    print(f"{path.name}; in brackets, 95% bootstrap intervals over utterances. Machine: {common.machine()}.\n")
    stages(data)
    models = reference(data)
    rows = common.side_by_side({name: (table_row, data, settings, *models) for name, settings in ROWS.items()})
    print(LEGEND)
    print(common.table(["", *INTERFERENCE, "WER, pooled", "CPU"], [[name, *row] for name, row in rows.items()]), end="")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
