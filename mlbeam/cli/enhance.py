"""`mlbeam enhance`"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
lazy from tqdm import tqdm

from mlbeam.enhancer.options import DEFAULTS, LIMITS
from mlbeam.errors import MlbeamError
lazy from mlbeam.enhancer import enhance_blocks
lazy from mlbeam.io.atomic import refuse_overwrite
lazy from mlbeam.io.audio import Excerpt, FileAudio, blocks, mono_writer
lazy from mlbeam.io.lsp_model import load_lsp_model


def _setting(name: str, meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """An option whose default depends on the method."""
    least, most = LIMITS[name]
    return click.option(
        "--" + name.replace("_", "-"),
        type=click.IntRange(least, int(most)) if isinstance(least, int) else click.FloatRange(least, most),
        show_default=", ".join(f"{method} {own[name]}" for method, own in DEFAULTS.items() if name in own),
        help=meaning,
    )


@click.command(short_help="Remove noise from one channel of speech.")
@click.argument("source", metavar="IN", type=click.Path(path_type=Path))
@click.option("-o", "--output", metavar="OUT", required=True, type=click.Path(path_type=Path), help="A .wav or .flac.")
@click.option("--method", type=click.Choice(list(DEFAULTS)), default="smoother", help="pk2 is the published method.")
@click.option("--channel", type=click.IntRange(0), help="The channel of a multichannel file, counted from 0.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the particles' random numbers.")
@_setting("order", "Of the speech's AR model.")
@_setting("block", "Samples for which the AR model holds.")
@_setting("particles", "How many particles.")
@_setting("iterations", "Passes over a block after the first.")
@_setting("gain_block", "Samples for which the excitation gain holds.")
@_setting("noise_seconds", "The noise alone at the start, which gives the noise gain.")
@click.option("--model", type=click.Path(path_type=Path), help="pk2's state model, from `mlbeam train lsp`.")
def command(source: Path, output: Path, channel: int | None, model: Path | None, **options: Any) -> None:
    """Remove noise from the speech in the audio file IN. The output keeps its length, timing, rate and level."""
    refuse_overwrite(output, [source, model] if model else [source])
    audio = FileAudio([source])
    if channel is None and audio.channels > 1:
        raise MlbeamError(
            f"{source}: has {audio.channels} channels; choose one with --channel, or use `mlbeam beamform`"
        )
    if (channel or 0) >= audio.channels:
        raise MlbeamError(f"{source}: has no channel {channel}; channels count from 0 to {audio.channels - 1}")
    noisy = (block[0] for block in blocks(Excerpt(audio, 0, audio.length, channel)))
    lsp_model = load_lsp_model(model) if model else None
    try:
        enhanced = enhance_blocks(noisy, audio.rate, model=lsp_model, **options)
    except MlbeamError as error:
        raise MlbeamError(f"{source}: {error}") from error
    progress = tqdm(total=audio.length, unit="sample", unit_scale=True, disable=None, leave=False)
    with progress, mono_writer(output, audio.rate) as writer:
        for block in enhanced:
            writer.write(block)
            progress.update(len(block))
