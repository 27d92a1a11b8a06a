"""The Gaussians of a pocketsphinx acoustic model, as files: continuous, phonetically tied or with one codebook."""

import re
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mlbeam.auxiliary.mixture import MixtureModel, MixtureStream
from mlbeam.errors import MlbeamError

BYTE_ORDER_MARK = b"\x44\x33\x22\x11"
WEIGHT_STEP = 1024 * np.log(1.0001)  # one unit of a quantized weight, in nats
MOST_WEIGHT_STEPS = 159  # pocketsphinx adds a density of up to 96 steps, and the sum must fit a byte


def read_mixtures(config: Mapping[str, Any]) -> MixtureModel:
    means, variances = _read_gaussians(Path(config["mean"])), _read_gaussians(Path(config["var"]))
    if config["sendump"]:
        weights = _read_quantized_weights(Path(config["sendump"]), len(means))
    else:
        counts = _read_array(Path(config["mixw"]))
        weights = np.maximum(counts / np.maximum(counts.sum(axis=2, keepdims=True), 1e-30), config["mixwfloor"])
    states, codebooks = len(weights), len(means[0])
    codebook_of = np.arange(states) % codebooks if codebooks in (1, states) else _base_phones(Path(config["mdef"]))
    columns = _stream_columns(config["svspec"], [stream.shape[2] for stream in means])
    return MixtureModel(
        [
            MixtureStream(
                columns[stream],
                means[stream],
                np.maximum(variances[stream], config["varfloor"]),
                np.ascontiguousarray(weights[:, stream]),
                codebook_of,
            )
            for stream in range(len(means))
        ]
    )


def write_mixtures(model: MixtureModel, config: Mapping[str, Any], folder: Path) -> dict[str, str]:
    """The means and weights, in the layout of `config`'s own. Returns the options that load them."""
    means, weights = folder / "means", folder / "weights"
    codebooks, gaussians, _ = model.streams[0].means.shape
    shape = codebooks, len(model.streams), gaussians, *(len(stream.columns) for stream in model.streams)
    _write_array(means, shape, np.hstack([stream.means.reshape(codebooks, -1) for stream in model.streams]))
    shares = np.stack([stream.weights for stream in model.streams], axis=1)
    if not config["sendump"]:
        _write_array(weights, shares.shape, shares)
        return {"mean": str(means), "mixw": str(weights)}
    steps = np.rint(np.log(shares) / np.float32(-WEIGHT_STEP)).clip(0, MOST_WEIGHT_STEPS).astype(np.uint8)
    header = Path(config["sendump"]).read_bytes()[: -steps.size]
    weights.write_bytes(header + steps.transpose(1, 2, 0).tobytes())
    return {"mean": str(means), "sendump": str(weights)}


def read_projection(config: Mapping[str, Any]) -> np.ndarray | None:
    return _read_array(Path(config["lda"]))[0, : config["ldadim"] or None] if config["lda"] else None


def write_bare_front_end(dimension: int, config: Mapping[str, Any], folder: Path) -> dict[str, str]:
    """Returns the options under which pocketsphinx scores what it is given, as finished features.

    Its own way to take a matrix, `-lda`, does not work with a model of several streams.
    """
    settings, projection = folder / "feat.params", folder / "projection"
    bare = {"feat": "1s_c", "cmn": "none", "cmninit": "0", "ceplen": dimension}
    bare |= {"ncep": dimension, "nfilt": dimension, "nfft": 2048}  # unused, but they must be able to give that many
    bare |= {option: config[option] for option in ("svspec", "varfloor", "mixwfloor") if config[option]}
    settings.write_text("".join(f"-{option} {value}\n" for option, value in bare.items()))
    if not config["lda"]:
        return {"featparams": str(settings)}
    _write_array(projection, (1, dimension, dimension), np.eye(dimension))  # the model's own is in the features
    return {"featparams": str(settings), "lda": str(projection)}


def _payload(path: Path) -> bytes:
    payload = path.read_bytes().partition(b"endhdr\n")[2]
    if not payload.startswith(BYTE_ORDER_MARK):
        raise MlbeamError(f"{path}: only little-endian Sphinx-3 parameter files are supported")
    return payload[4:]


def _read_array(path: Path) -> np.ndarray:
    payload = _payload(path)
    *shape, count = struct.unpack_from("<4i", payload)
    return np.frombuffer(payload, "<f4", count, 16).reshape(shape)


def _write_array(path: Path, shape: Sequence[int], values: np.ndarray) -> None:
    sizes = np.array([*shape, values.size], "<i4")
    path.write_bytes(b"s3\nversion 1.0\nendhdr\n" + BYTE_ORDER_MARK + sizes.tobytes() + values.astype("<f4").tobytes())


def _read_gaussians(path: Path) -> list[np.ndarray]:
    """For each stream, (codebooks, gaussians, features)."""
    payload = _payload(path)
    codebooks, streams, gaussians = struct.unpack_from("<3i", payload)
    *widths, count = struct.unpack_from(f"<{streams + 1}i", payload, 12)
    values = np.frombuffer(payload, "<f4", count, 16 + 4 * streams).reshape(codebooks, -1).astype(np.float64)
    parts = np.split(values, np.cumsum(widths)[:-1] * gaussians, axis=1)
    return [part.reshape(codebooks, gaussians, -1) for part in parts]


def _read_quantized_weights(path: Path, streams: int) -> np.ndarray:
    """(states, streams, gaussians)."""
    data, position = path.read_bytes(), 0
    while length := struct.unpack_from("<i", data, position)[0]:
        if re.match(rb"cluster_count [1-9]", data[position + 4 : position + 4 + length]):
            raise MlbeamError(f"{path}: clustered mixture weights are not supported")
        position += 4 + length
    gaussians, states = struct.unpack_from("<2i", data, position + 4)
    steps = np.frombuffer(data, np.uint8, streams * gaussians * states, position + 12)
    weight_of = np.exp(-WEIGHT_STEP * np.arange(256)).astype(np.float32)
    return weight_of[steps.reshape(streams, gaussians, states).transpose(2, 0, 1)]


def _base_phones(path: Path) -> np.ndarray:
    """The base phone of each senone, which is its codebook in a tied model."""
    data = path.read_bytes()
    if not data.startswith(b"BMDF"):
        rows = [fields for line in data.decode().splitlines() if (fields := line.split())[-1:] == ["N"]]
        number = {phone: index for index, phone in enumerate(dict.fromkeys(row[0] for row in rows))}
        base, senones = np.array([number[row[0]] for row in rows]), np.array([row[6:-1] for row in rows], int)
    else:
        position = 12 + struct.unpack_from("<i", data, 8)[0]
        bases, phones, emitting, _, _, _, sequences, _, nodes, _ = struct.unpack_from("<10i", data, position)
        position += 40
        for _ in range(bases):
            position = data.index(b"\0", position) + 1
        position += -position % 4 + 8 * nodes
        layout = np.dtype([("sequence", "<i4"), ("transitions", "<i4"), ("context", "u1", 4)])
        table = np.frombuffer(data, layout, phones, position)
        sequence = np.frombuffer(data, "<u2", sequences * emitting, position + table.nbytes + 4).reshape(-1, emitting)
        base, senones = np.r_[np.arange(bases), table["context"][bases:, 1]], sequence[table["sequence"]]
    codebook_of = np.zeros(senones.max() + 1, int)
    codebook_of[senones] = base[:, None]
    return codebook_of


def _stream_columns(specification: str | None, widths: list[int]) -> list[np.ndarray]:
    """`-svspec`, such as 0-12/13-25/26-38."""
    if not specification:
        return np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])
    streams = [[span.split("-") for span in stream.split(",")] for stream in specification.split("/")]
    return [np.concatenate([np.arange(int(span[0]), int(span[-1]) + 1) for span in spans]) for spans in streams]
