"""The front end that a Kaldi mfcc.conf or fbank.conf describes."""

import math
from collections.abc import Collection, Mapping
from typing import Any, Literal

import numpy as np
from scipy.linalg import block_diag

from mlbeam.errors import MlbeamError
from mlbeam.frontend.features import FrontEnd
from mlbeam.frontend.mel import cosine_transform, lifter, to_mel, triangles

Kind = Literal["mfcc", "fbank"]

SHARED_DEFAULTS = {
    "sample-frequency": 16000.0,
    "frame-length": 25.0,
    "frame-shift": 10.0,
    "snip-edges": True,
    "remove-dc-offset": True,
    "preemphasis-coefficient": 0.97,
    "window-type": "povey",
    "blackman-coeff": 0.42,
    "round-to-power-of-two": True,
    "num-mel-bins": 23,
    "low-freq": 20.0,
    "high-freq": 0.0,
    "raw-energy": True,
    "energy-floor": 0.0,
    "htk-compat": False,
    "subtract-mean": False,
    "vtln-warp": 1.0,
    "output-format": "kaldi",
    "min-duration": 0.0,
    "channel": -1,
    # Accepted and without effect: there is no dither and no warping, and audio is always resampled.
    "dither": 1.0,
    "vtln-low": 100.0,
    "vtln-high": -500.0,
    "allow-downsample": False,
    "allow-upsample": False,
    "max-feature-vectors": -1,
    "debug-mel": False,
    "print-args": True,
    "verbose": 0,
}
DEFAULTS = {
    "mfcc": {**SHARED_DEFAULTS, "use-energy": True, "num-ceps": 13, "cepstral-lifter": 22.0},
    "fbank": {**SHARED_DEFAULTS, "use-energy": False, "use-log-fbank": True, "use-power": True},
}
ONLY_DEFAULT = ("subtract-mean", "vtln-warp", "output-format", "min-duration", "channel", "use-log-fbank", "use-power")
BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
MAX_FRAME = 1 << 16


def kaldi_front_end(options: Mapping[str, str], name: str, kind: Kind) -> FrontEnd:
    """Static features, as compute-mfcc-feats or compute-fbank-feats gives them with --dither=0."""
    config = parse_options(options, DEFAULTS[kind], name, ONLY_DEFAULT)
    rate, bands = config["sample-frequency"], config["num-mel-bins"]
    # Kaldi holds the milliseconds in single precision, and truncates.
    size, shift = (int(rate * 0.001 * float(np.float32(config[span]))) for span in ("frame-length", "frame-shift"))
    fft_size = 1 << (size - 1).bit_length() if config["round-to-power-of-two"] else size
    low, high = config["low-freq"], config["high-freq"] + (rate / 2 if config["high-freq"] <= 0 else 0)
    for option, holds, rule in [
        ("sample-frequency", rate > 0 and rate.is_integer(), "a positive whole number"),
        ("frame-length", 2 <= size <= MAX_FRAME, f"2 to {MAX_FRAME} samples"),
        ("frame-length", fft_size % 2 == 0, "an even number of samples, unless rounded to a power of two"),
        ("frame-shift", shift >= 1, "at least one sample"),
        ("preemphasis-coefficient", 0 <= config["preemphasis-coefficient"] <= 1, "from 0 to 1"),
        ("high-freq", 0 < high <= rate / 2, "within half the sample frequency"),
        ("low-freq", 0 <= low < high, "from 0 to below --high-freq"),
        ("num-mel-bins", 3 <= bands <= fft_size, "at least 3, and within the size of the FFT"),
        ("num-ceps", 1 <= config.get("num-ceps", 1) <= bands, "from 1 to --num-mel-bins"),
    ]:
        if not holds:
            raise MlbeamError(f"{name}: --{option}={config[option]:g} must be {rule}")
    mel = triangles(np.linspace(to_mel(low), to_mel(high), bands + 2), to_mel(np.fft.rfftfreq(fft_size, 1 / rate)))
    if not mel.any(axis=1).all():
        raise MlbeamError(f"{name}: --num-mel-bins={bands} is too many: a band holds no bin of the FFT")
    return FrontEnd(
        rate=int(rate),
        shift=shift,
        window=_window(config, size, name),
        fft_size=fft_size,
        edges="snip" if config["snip-edges"] else "mirror",
        preemphasis=config["preemphasis-coefficient"],
        preemphasis_in_frame=True,
        remove_dc=config["remove-dc-offset"],
        mel=mel,
        track_noise=False,
        log_offset=0.0,
        log_floor=float(np.finfo(np.float32).eps),
        dct=_output_map(config, kind),
        energy=("raw" if config["raw-energy"] else "windowed") if config["use-energy"] else "none",
        energy_floor=config["energy-floor"],
    )


def parse_options(
    options: Mapping[str, str], defaults: Mapping[str, Any], name: str, only_default: Collection[str] = ()
) -> dict[str, Any]:
    """`defaults`, updated by a Kaldi program's `options`, each of which takes its default's type."""
    config = dict(defaults)
    for option, text in options.items():
        if option not in defaults:
            raise MlbeamError(f"{name}: --{option} is not supported")
        kind = type(defaults[option])
        try:
            config[option] = BOOLEANS[text.lower()] if kind is bool else kind(text.lower())
            if kind is float and not math.isfinite(config[option]):
                raise ValueError
        except KeyError, ValueError:
            wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
            raise MlbeamError(f"{name}: --{option}={text} must be {wanted}") from None
        if option in only_default and config[option] != defaults[option]:
            raise MlbeamError(f"{name}: --{option}={text} is not supported")
    return config


def _window(config: Mapping[str, Any], size: int, name: str) -> np.ndarray:
    hann, level = np.hanning(size), config["blackman-coeff"]
    windows = {
        "povey": hann**0.85,
        "hanning": hann,
        "sine": np.sqrt(hann),
        "hamming": np.hamming(size),
        "rectangular": np.ones(size),
        "blackman": hann + (0.5 - level) * (np.cos(np.linspace(0, 4 * np.pi, size)) - 1),
    }
    if config["window-type"] not in windows:
        raise MlbeamError(f"{name}: --window-type={config['window-type']} must be one of {', '.join(windows)}")
    return windows[config["window-type"]]


def _output_map(config: Mapping[str, Any], kind: Kind) -> np.ndarray:
    """From log energies to the output. The frame's own energy replaces C0, or joins a filter bank."""
    bands, cepstral = config["num-mel-bins"], kind == "mfcc"
    matrix = np.eye(bands)
    if cepstral:
        count, length = config["num-ceps"], config["cepstral-lifter"]
        matrix = cosine_transform(count, bands) * lifter(count, length, length / 2)[:, None]
    if config["use-energy"]:
        matrix = block_diag(1.0, matrix[1:] if cepstral else matrix)
    elif cepstral and config["htk-compat"]:
        matrix[0] *= np.sqrt(2)
    return np.roll(matrix, -1, axis=0) if config["htk-compat"] and (cepstral or config["use-energy"]) else matrix
