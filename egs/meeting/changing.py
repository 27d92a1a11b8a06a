"""WER where talkers move or take turns. Arguments: a work folder, then the studio's folder."""

import sys
from pathlib import Path

import common
from studio import ROOM, Studio


def changing_scenes(studio, work):
    audio, text = {}, {}
    for index, room in enumerate(("seminar", ROOM)):
        one, other, third = studio.said[3 * index : 3 * index + 3]
        for kind, names in (("moving", third[5:7]), ("turns", [one[5], other[5], one[6]])):
            audio[f"{kind}-{room}"] = getattr(studio, kind)(names, room)
            text[f"{kind}-{room}"] = " ".join(studio.text[name] for name in names)
    return common.Data(common.write_directory(work / "changing", audio, text=text))


def main(work, folder):
    data = changing_scenes(Studio(folder), work)
    jobs = {
        "peer": (common.decode_peer, data),
        "beamform": (common.beamform, data.path, work / "changing-out"),
        "decode": (common.decode, data.path),
        "decode, no tracking": (common.decode, data.path, "--without", "tracking"),
    }
    results = common.side_by_side(jobs)
    print("WER in percent on unsegmented files. In `moving` the talker changes place in mid-utterance; in `turns` two")
    print("take turns, one 6 dB quieter. The peer's and beamform's audio is decoded by stock pocketsphinx.\n")
    groups = {name: [name] for name in data.text} | {"pooled": list(data.text)}
    errors = {label: [common.wer(data.text, results[row][0], names) for row in jobs] for label, names in groups.items()}
    print(
        common.table(
            ["scene", "words", *jobs], [[label, own[0].words, *(e.rate for e in own)] for label, own in errors.items()]
        ),
        end="",
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
