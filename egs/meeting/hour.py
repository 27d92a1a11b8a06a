"""An hour's time and memory. Arguments: a work folder, then the studio's folder."""

import sys
from pathlib import Path

import common
import soundfile
from studio import Studio

HOUR, TENTH = 3600, 360


def main(work, folder):
    studio = Studio(folder)
    said = studio.meeting(hour := work / "hour.wav", HOUR)
    studio.meeting(tenth := work / "tenth.wav", TENTH)
    long = {
        ("decode", HOUR): ["decode", hour],
        ("beamform", HOUR): ["beamform", hour, "-o", work / "hour-out.wav"],
        ("beamform", TENTH): ["beamform", tenth, "-o", work / "tenth-out.wav"],
    }
    results = common.side_by_side({key: (common.mlbeam, *arguments) for key, arguments in long.items()})

    print(f"Machine: {common.machine()}. Default options, one job.\n")
    print("One unsegmented file of 8 channels, in which talkers take turns in two places. CPU is in seconds.\n")
    rows = [[*key, results[key].cpu, f"{results[key].cpu / key[1]:.3f}", round(results[key].memory)] for key in long]
    print(common.table(["command", "seconds of audio", "CPU", "for a second", "peak MiB"], rows))
    lengths = [soundfile.info(path).frames for path in (hour, work / "hour-out.wav")]
    heard = results["decode", HOUR].stdout.decode().partition(" ")[2]
    print(
        "Samples in and out: {} and {}. The hour's {}".format(*lengths, common.wer({"": said}, {"": heard}).describe())
    )
    for path in (hour, work / "hour-out.wav"):
        path.unlink()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
