"""The `mlbeam` command."""

lazy from importlib.resources import files

import click

from mlbeam.cli import beamform, calibrate, decode, demo, enhance, features, score, split, stream, train_aux, train_lsp
from mlbeam.cli.running import run


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120, "show_default": True})
@click.version_option(package_name="mlbeam")
def mlbeam() -> None:
    """Turn a microphone-array recording into the audio, features or words that a recognizer does best on."""


@mlbeam.group()
def train() -> None:
    """Fit models to your own clean speech."""


@mlbeam.command()
def recipes() -> None:
    """Print the folder that holds the Kaldi-style recipe steps."""
    click.echo(files("mlbeam_recipes"))


for module in (beamform, calibrate, decode, demo, enhance, features, score, split, stream):
    mlbeam.add_command(module.command, module.__name__.rpartition(".")[2])
train.add_command(train_aux.command, "aux")
train.add_command(train_lsp.command, "lsp")


def main() -> None:
    run(mlbeam)
