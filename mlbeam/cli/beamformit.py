"""`mlbeam-beamformit`: BeamformIt's command line in front of `mlbeam beamform`."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mlbeam.cli import beamform, shared
from mlbeam.cli.running import run
from mlbeam.errors import MlbeamError
lazy from mlbeam.cli.request import Request
lazy from mlbeam.io.atomic import refuse_overwrite, write_text
lazy from mlbeam.io.audio import FileAudio
lazy from mlbeam.io.beamformit import SIDE_FILES, Span, format_side_files, read_channels

log = logging.getLogger(__name__)

# These tune BeamformIt's own algorithm or its logging.
WITHOUT_MEANING = """
    nbest_amount do_noise_threshold noise_percent min_xcorr trans_weight_multi trans_weight_nbest delay_variance
    ovl_variance delays_margin skew_margin do_compute_skew do_optimum_delays do_acoustic_modelling do_compute_reference
    reference_channel ref_adapt_ratio do_avoid_bad_frames bad_frames_ratio do_adapt_weights do_delays_padding
    extra_delays_padding do_signal_quality do_write_sph_files print_features print_level uem_file full_path
""".split()  # noqa: SIM905
# These ask for output that mlbeam does not make, so the user is told.
NOT_HONOURED = {
    "do_use_uem_file": "the whole recording is processed",
    "do_indiv_channels": "no single channels are written",
    "output_second_wav": "no second output is written",
    "do_output_residual": "the output is the beamformed speech",
    "do_output_overlap": "no .ovl file is written",
}
PASSED_ON = """
    beamformer model taps iterations enhance without recognizer lm dict jsgf graph aux weights
""".split()  # noqa: SIM905


def _option(name: str, *short: str, **settings: Any) -> Callable:
    """BeamformIt spells its options with underscores, and mlbeam reads a configuration file's with hyphens."""
    return click.option(*short, *dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"]), **settings)


@click.command(
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog=f"Accepted, without effect: {', '.join(['window_size', *WITHOUT_MEANING, *NOT_HONOURED])}.",
)
@_option("show_id", "-s", required=True, help="Which line of the channels file to beamform.")
@_option("channels_file", "-c", type=shared.PATH, required=True, help="Lines of 'SHOW FILE FILE...'.")
@_option("result_dir", "-o", type=shared.PATH, required=True, help="Where the show's files go.")
@_option("source_dir", "-i", help="Put before each file of the channels file.")
@_option("config_file", "-C", type=shared.PATH, is_eager=True, callback=shared.read_config, help="'name = value'.")
@_option("scroll_size", "-r", type=click.IntRange(1), default=250, help="Milliseconds for a line of .del.")
@_option("output_format", type=click.IntRange(0, 3), default=0, help="1 writes SHOW.sph in place of SHOW.wav.")
@_option("window_size", "-w", hidden=True)
@shared.group(*(_option(name, hidden=True) for name in WITHOUT_MEANING))
@shared.group(*(_option(name, type=int, hidden=True) for name in NOT_HONOURED))
@shared.group(*(_option(name, help="As for 'mlbeam beamform'.") for name in PASSED_ON))
def command(show_id: str, channels_file: Path, result_dir: Path, output_format: int, **given: Any) -> None:
    """Beamform one show as BeamformIt is asked to, into SHOW.wav, .del, .del2, .weat and .info."""
    for name, instead in NOT_HONOURED.items():
        if given[name]:
            log.warning("%s is not supported: %s", name, instead)
    if output_format == 3:
        log.warning("output_format 3 is not supported: the output has 16 bits")

    channels = read_channels(channels_file, show_id, given["source_dir"])
    suffixes = (".sph" if output_format == 1 else ".wav", *SIDE_FILES)
    audio, *side_files = outputs = [Path(f"{result_dir}/{show_id}{suffix}").absolute() for suffix in suffixes]
    refuse_overwrite(outputs, filter(None, (channels_file, given["config_file"])))
    if folder := next(filter(Path.is_dir, channels), None):
        raise MlbeamError(f"{folder}: is a directory, but {channels_file} should list audio files")

    arguments = [f"--{name}={given[name]}" for name in PASSED_ON if given[name] is not None]
    arguments += [f"--output={audio}", "--", *map(str, channels)]
    request = Request(beamform.command.make_context("mlbeam beamform", arguments).params, outputs)
    name = request.corpus.utterances[0].name
    with request.run(None, {name: audio}) as results:
        (result,) = results.speakers()
    spans = [
        Span(start, scene.delays, scene.correlations, scene.shares, scene.faults)
        for scene in result.scenes
        for _, start, _ in scene.runs
    ]
    texts = format_side_files(spans, result.durations[name], FileAudio([audio]).rate, given["scroll_size"])
    for path in side_files:
        write_text(path, texts[path.suffix])


def main() -> None:
    run(command)
