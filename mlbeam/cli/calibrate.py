"""mlbeam calibrate"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from mlbeam.cli import shared
from mlbeam.errors import MlbeamError
lazy from mlbeam.cli.request import Request
lazy from mlbeam.pipeline.speaker import make_adapter, run_speaker
lazy from mlbeam.pipeline.storage import save_weights


@click.command()
@click.option("-o", "--output", type=shared.PATH, required=True, help="The weight file (.npz), for --weights.")
@shared.adapting
def command(output: Path, **given: Any) -> None:
    """Fit weights to one talker in one place, from speech whose transcript is known (--text).

    IN is one multichannel file, one file for each channel, or a Kaldi data directory of one speaker.
    """
    request = Request(given | {"without": (*given["without"], "tracking"), "held_out": True}, [output])
    utterances = request.corpus.utterances
    speakers = request.corpus.by_speaker()
    if 1 < len(speakers) < len(utterances) or (len(speakers) > 1 and (given["inputs"][0] / "utt2spk").exists()):
        raise MlbeamError(f"{given['inputs'][0]}: has {len(speakers)} speakers, but weights are for one")
    together = replace(request.corpus, utterances=[replace(own, speaker=utterances[0].speaker) for own in utterances])
    (task,) = replace(request.plan, corpus=together).tasks({})
    result = run_speaker(task, adapter=(adapter := make_adapter(task.job)))
    if result.failures or not adapter.main:
        raise MlbeamError("; ".join(dict.fromkeys(result.failures.values())))
    save_weights(output, adapter.main)
    request.write_side_outputs(lambda: [result])
