"""Finding the microphones that have gone bad, and ranking the rest."""

from dataclasses import dataclass

import numpy as np

from mlbeam.beamformers.statistics import TINY, covariance, hermitian
from mlbeam.beamformers.survey import Survey
from mlbeam.frontend.filter_bank import power

FLAT_SECONDS = 0.01
WINDOW_SECONDS = 0.5
CLIPPED_SHARE = 0.005
DUPLICATE_CORRELATION = 0.99999
LEVEL_JUMP_DB = 9.0
SUSPECT_COHERENCE, SUSPECT_POWER = 0.7, 0.05  # of the median channel's
UNRELATED_SHARE = 0.1  # of the coherence that the other channels have


@dataclass(frozen=True)
class Screening:
    kept: list[int]  # best first: the first is the reference
    dropped: dict[int, str]
    audio: np.ndarray  # the kept channels, in that order


def runs_of(flags: np.ndarray, least: int) -> list[list[int]]:
    """The start and stop of each run of at least so many true flags."""
    runs = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return runs[runs[:, 1] - runs[:, 0] >= least].tolist()


def without_offset(audio: np.ndarray, rate: int) -> np.ndarray:
    """Without DC, and with zeros wherever a channel is stuck at one value."""
    size = round(FLAT_SECONDS * rate)
    cleaned = np.empty_like(audio)
    for row, signal in zip(cleaned, audio, strict=True):
        stuck = [
            slice(first, last + 1) for first, last in runs_of(signal[1:] == signal[:-1], min(size, len(signal)) - 1)
        ]
        row[:] = signal
        for run in stuck:
            row[run] = 0
        row -= row.sum(dtype=np.float64) / max(len(row) - sum(run.stop - run.start for run in stuck), 1)
        for run in stuck:
            row[run] = 0
    return cleaned


def screen(audio: np.ndarray, survey: Survey) -> Screening:
    """`audio` has been through `without_offset`. A channel that fails for a moment is dropped from all of it."""
    dropped = {channel: "dead" for channel, signal in enumerate(audio) if not signal.any()}
    ranked = [int(c) for c in np.argsort(-_dynamic_range(survey, audio), kind="stable") if c not in dropped]
    if not ranked:
        return Screening([0], {}, audio[:1])
    for find in (_duplicates, _clipped, _unrelated):
        dropped |= find(audio, survey, ranked)
        ranked = [channel for channel in ranked if channel not in dropped]

    size = round(FLAT_SECONDS * survey.rate)
    faults = {"drops out": _dropouts(audio, ranked, size), "is disturbed": _disturbances(survey, ranked)}
    if len(ranked) > 1:
        for cause, bad in faults.items():
            for row in np.flatnonzero(bad.any(axis=1)):
                dropped.setdefault(ranked[row], f"{cause} for {bad[row].mean():.1%} of the time")
    if kept := [channel for channel in ranked if channel not in dropped]:
        kept = _suspects_last(survey, kept)
        return Screening(kept, dropped, audio[kept])

    # Every channel fails at some time: patch one together from whichever is sound at each moment.
    length = audio.shape[1]
    unsound = sum(bad[:, np.arange(length) * bad.shape[1] // length].astype(np.int8) for bad in faults.values())
    order = np.argsort(np.sum(unsound, axis=1), kind="stable")
    choice = np.array(ranked)[order[np.argmin(np.asarray(unsound)[order], axis=0)]]
    dropped[ranked[order[0]]] += "; kept as the best there is, and patched from the others"
    return Screening([ranked[order[0]]], dropped, audio[choice, np.arange(length)][None])


def _dynamic_range(survey: Survey, audio: np.ndarray) -> np.ndarray:
    """Loud against quiet frames in each band. Noise, reverberation, clipping and muffling all narrow it."""
    bands = np.array([band.mean(axis=0) for band in np.array_split(survey.power, 8)])
    heard = bands.sum(axis=0) > 0
    spread = np.zeros(len(audio))
    for channel in np.flatnonzero(heard.any(axis=1)):
        quiet, loud = np.percentile(np.log(bands[:, channel, heard[channel]] + TINY), [15, 90], axis=1)
        spread[channel] = np.mean(loud - quiet)
    return spread


def _suspects_last(survey: Survey, kept: list[int]) -> list[int]:
    """Clicks pass for dynamic range. A channel far less coherent or far quieter than the rest is no reference."""
    scatter = covariance(survey.subbands[:, kept])
    coherence, level = _best_coherence(scatter), np.einsum("fcc->c", scatter).real
    suspect = (coherence < SUSPECT_COHERENCE * np.median(coherence)) | (level < SUSPECT_POWER * np.median(level))
    return [kept[row] for row in np.argsort(suspect, kind="stable")]


def _duplicates(audio: np.ndarray, survey: Survey, ranked: list[int]) -> dict[int, str]:
    # Differences, or a loud hum on every channel would make them look alike.
    steps = np.diff(audio, prepend=audio.dtype.type(0))
    products = (steps @ steps.T).astype(np.float64)
    found: dict[int, str] = {}
    for first, second in zip(*np.triu_indices(len(ranked), 1), strict=True):
        original, copy = sorted(ranked)[first], sorted(ranked)[second]
        if abs(products[original, copy]) > DUPLICATE_CORRELATION * np.sqrt(
            products[original, original] * products[copy, copy]
        ):
            found.setdefault(copy, f"duplicates channel {original + 1}")
    return found


def _clipped(audio: np.ndarray, survey: Survey, ranked: list[int]) -> dict[int, str]:
    found = {}
    for channel in ranked:
        signal = audio[channel]
        at_limits = np.count_nonzero(signal == signal.max()) + np.count_nonzero(signal == signal.min()) - 2
        if (share := at_limits / len(signal)) > CLIPPED_SHARE:
            found[channel] = f"clipped in {share:.1%} of its samples"
    return found if 2 * len(found) <= len(ranked) else {}


def _unrelated(audio: np.ndarray, survey: Survey, ranked: list[int]) -> dict[int, str]:
    if len(ranked) < 2:
        return {}
    coherence = _best_coherence(covariance(survey.subbands[:, ranked]))
    chance = 1.5 / max(int(survey.power.any(axis=(0, 1)).sum()), 1)
    unrelated = coherence - chance < UNRELATED_SHARE * max(np.median(coherence) - chance, 0.05)
    if unrelated.all():
        unrelated[0] = False
    return {ranked[row]: "shares almost no sound with the other channels" for row in np.flatnonzero(unrelated)}


def _dropouts(audio: np.ndarray, ranked: list[int], size: int) -> np.ndarray:
    """(ranked, blocks): silent in a block in which another channel clearly is not."""
    count = audio.shape[1] // size
    if not count:
        return np.zeros((len(ranked), 1), bool)
    blocks = audio[:, : count * size].reshape(len(audio), count, size)
    level = np.einsum("cbs,cbs->cb", blocks, blocks)[ranked]
    level /= level.mean(axis=1, keepdims=True) + TINY
    # A channel that only lags has sound in a block nearby.
    gone = level == 0
    lasting = gone & np.roll(gone, 1, axis=1)
    active = np.median(level, axis=0) if len(ranked) > 2 else level.max(axis=0)
    found = gone & (np.where(active > 0, active, level.max(axis=0)) > 0.03)
    reach = min(8, count)
    quiet_nearby = np.convolve(gone.all(axis=0), np.ones(2 * reach + 1))[reach:-reach] > 0
    found &= ~quiet_nearby
    found[:, :reach] = found[:, -reach:] = False
    return found | (gone & lasting & found.any(axis=1, keepdims=True))


def _disturbances(survey: Survey, ranked: list[int]) -> np.ndarray:
    """(ranked, windows): far from its usual level against the others, and no longer coherent with them."""
    size = round(WINDOW_SECONDS / survey.frame_seconds)
    windows = survey.chunks(size)[:, :, ranked]
    if len(windows) < 2 or len(ranked) < 2:
        return np.zeros((len(ranked), 1), bool)
    scatter = windows @ hermitian(windows)
    coherence = _best_coherence(scatter)
    level = 10 * np.log10(np.einsum("wfcc->wfc", scatter).real + TINY).mean(axis=1)
    heard = level.min(axis=1) > -190
    if heard.sum() < 2:
        return np.zeros((len(ranked), 1), bool)
    usual = np.percentile(coherence[heard], 75, axis=0)
    sound = heard[:, None] & (coherence >= usual)
    offset = level - np.median(level, axis=1, keepdims=True)
    offset -= [np.median(offset[sound[:, row], row]) for row in range(len(ranked))]
    if len(ranked) == 2:  # two channels differ from each other equally: blame the one that left its own range
        low, high = np.array([np.percentile(level[sound[:, row], row], [0, 100]) for row in range(2)]).T
        stray = np.maximum(level - high, low - level)
        offset = 2 * offset * (stray == stray.max(axis=1, keepdims=True)) * (stray > 0)
    else:
        usual = np.maximum(usual, np.median(coherence, axis=1, keepdims=True))
    chance = 1.5 / size
    return (heard[:, None] & (np.abs(offset) > LEVEL_JUMP_DB) & (coherence - chance < 0.4 * (usual - chance))).T


def _best_coherence(scatter: np.ndarray) -> np.ndarray:
    """(..., channels) from (..., bins, channels, channels): mean squared coherence with the closest other channel."""
    level = np.einsum("...cc->...c", scatter).real.astype(np.float64) + TINY
    coherence = np.mean(power(scatter) / (level[..., :, None] * level[..., None, :]), axis=-3)
    return np.max(coherence * (1 - np.eye(level.shape[-1])), axis=-1)
