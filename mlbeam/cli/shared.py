"""The options that the adapting commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mlbeam import options
from mlbeam.errors import MlbeamError
lazy from mlbeam.io.tables import read_options

PATH = click.Path(path_type=Path)
DEFAULTS = options.Options()


class Numbers(click.ParamType):
    name = "X,Y,..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[float, ...]:
        try:
            return tuple(float(number) for number in value.replace(",", " ").split())
        except ValueError:
            self.fail(f"'{value}' is not numbers separated by commas", param, ctx)


def group(*decorators: Callable) -> Callable:
    def decorate(function: Callable) -> Callable:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _choice(name: str, values: tuple[str, ...], text: str) -> Callable:
    return click.option(name, type=click.Choice(values, case_sensitive=False), default=values[0], help=text)


def read_config(context: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
    """The file's options become the defaults, so the command line wins. One file can serve several commands."""
    if path:
        root = context.find_root().command
        commands = [context.command, *getattr(root, "commands", {}).values()]
        known = {flag for command in commands for parameter in command.params for flag in parameter.opts}
        own = {flag: parameter for parameter in context.command.params for flag in parameter.opts}
        context.default_map = {}
        for name, value in read_options(path).items():
            if f"--{name}" not in known:
                raise MlbeamError(f"{path}: unknown option '{name}'")
            if parameter := own.get(f"--{name}"):
                setting = [value] if parameter.multiple else value
                try:
                    parameter.type_cast_value(context, setting)
                except click.BadParameter as error:
                    raise MlbeamError(f"{path}: {name}: {error.message}") from error
                context.default_map[str(parameter.name)] = setting
    return path


config = click.option("--config", type=PATH, is_eager=True, callback=read_config, help="A file of options, one a line.")

recognizing = group(
    click.option(
        "--recognizer", default="pocketsphinx", help="pocketsphinx, pocketsphinx:MODEL_DIR or kaldi:MODEL_DIR."
    ),
    click.option("--lm", type=PATH, help="pocketsphinx's language model."),
    click.option("--dict", "dictionary", type=PATH, help="pocketsphinx's pronouncing dictionary."),
    click.option("--jsgf", type=PATH, help="A grammar for pocketsphinx, in place of the language model."),
    click.option("--graph", type=PATH, help="Kaldi's graph directory."),
)

adapting = group(
    click.argument("inputs", metavar="IN...", nargs=-1, required=True, type=PATH),
    _choice("--beamformer", options.BEAMFORMERS, "The structure."),
    _choice("--model", options.MODELS, "What the weights are tuned to; none is the closed form alone."),
    click.option("--taps", type=int, help="Frames that each filter spans.  [default: by the amount of audio]"),
    click.option("--iterations", type=int, default=DEFAULTS.iterations, help="Most rounds of E- and M-step."),
    _choice("--optimizer", options.OPTIMIZERS, "cg is Polak-Ribiere conjugate gradients."),
    _choice("--start", options.STARTS, "The weights that the M-step starts from."),
    _choice("--filter-bank", options.FILTER_BANKS, "64 ms Hann frames, or the paper's 20 ms Hamming ones."),
    _choice("--enhance", options.ENHANCE_STAGES, "Run the single-channel enhancer before or after the beamformer."),
    click.option("--without", multiple=True, metavar="STAGE,...", help=f"Leave out: {', '.join(options.STAGES)}."),
    click.option("--delays", metavar="FILE|X,Y,...", help="Look direction: each channel's delay in seconds."),
    click.option("--positions", type=PATH, help="A line 'x y z' in metres for each microphone."),
    click.option("--direction", type=Numbers(), metavar="AZIMUTH[,ELEVATION]", help="Look direction in degrees."),
    click.option("--place", type=Numbers(), metavar="X,Y,Z", help="Where the talker is, in metres."),
    recognizing,
    click.option("--aux", "auxiliary", type=PATH, help="Auxiliary models from 'mlbeam train aux'."),
    click.option("--text", type=PATH, help="Transcripts, in place of the data directory's."),
    click.option("--alignments", metavar="RSPECIFIER", help="State alignments that replace the E-step."),
    click.option("--rttm", type=PATH, help="Who speaks when; each speaker gets weights of their own."),
    click.option("--export-delays", type=PATH, help="Write the estimated delays here."),
    click.option("--report", type=PATH, help="Write an HTML page that shows what was done."),
    config,
)

running = group(
    click.option("--supervised", is_flag=True, help="Adapt to the transcripts, not to the recognizer's hypothesis."),
    click.option("--sequential", is_flag=True, help="Adapt to each utterance alone, from the last one's weights."),
    click.option("--weights", type=PATH, help="Apply weights from 'mlbeam calibrate' in place of adapting."),
    click.option("--jobs", type=click.IntRange(1), default=1, help="Speakers to run at once."),
    click.option("--scheduler", metavar="ADDRESS", help="Run speakers on this Dask cluster."),
)
