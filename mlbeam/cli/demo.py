"""mlbeam demo"""

lazy from importlib.resources import as_file, files

import click
lazy import soundfile

lazy from mlbeam.api import beamform
lazy from mlbeam.evaluate.wer import count_errors
lazy from mlbeam.pipeline.output import plain_cepstra
lazy from mlbeam.recognizers.choice import RecognizerChoice, load_recognizer


@click.command()
def command() -> None:
    """Decode a bundled synthetic recording, from one microphone and with mlbeam."""
    models = files("mlbeam_models")
    said = (models / "sample.txt").read_text(encoding="utf-8").strip()
    with as_file(models / "sample.flac") as path:
        audio, rate = soundfile.read(path, dtype="float32")
    click.echo(
        f"A synthetic sample: a text-to-speech voice in a simulated room, "
        f"{audio.shape[1]} microphones, {len(audio) / rate:.0f} seconds.\n\nWhat was said:\n  {said}"
    )

    def show(source: str, words: list[str]) -> None:
        heard = " ".join(words)
        errors = count_errors({"sample": said}, {"sample": heard})
        click.echo(f"\n{source} (errors: {errors.total} in {errors.words} words):\n  {heard}")

    recognizer = load_recognizer(RecognizerChoice())
    result = beamform(audio.T, rate, recognizer=recognizer)
    alone = recognizer.decode([plain_cepstra(audio[:, result.reference], recognizer.front_end)])[0]
    show("One microphone", [word.text for word in alone])
    show("mlbeam", result.words)
