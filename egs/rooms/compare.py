"""mlbeam beside the best peer, stage by stage. Arguments: a work folder, then data directories."""

import sys
from pathlib import Path

import common

STAGES = {
    "closed form": ["--model", "none"],
    "+ reflections": ["--iterations", "0", "--without", "post-filter"],
    "+ post-filter": ["--iterations", "0"],
    "+ weights": ["--without", "transform"],
    "+ transform": [],
}
FIRST_SET_ONLY = ("+ reflections", "+ weights")
LEGEND = """\
WER in percent; in brackets, 95% bootstrap intervals over utterances. The peer is nara_wpe, then OverIVA. "+ transform"
is the default `mlbeam beamform`. "decode" is the default `mlbeam decode`, and "stock model" is that without its speaker
model. Every other column is audio decoded by stock pocketsphinx. CPU is seconds on one thread for a second of audio;
mlbeam's is of whole commands.
"""


def microphone(data, fresh):
    decodes = {name: common.stock_decode(audio[0], fresh=fresh) for name, audio in data.audio().items()}
    return {name: words for name, (words, _) in decodes.items()}, sum(seconds for _, seconds in decodes.values())


def dry(data):
    return common.stock_words(data.audio("clean.scp")), None


def measure(data, work, timing, baselines):
    jobs = {"peer": (common.decode_peer, data, work / "peer")}
    if baselines:
        jobs = {"one mic": (microphone, data, timing), **jobs}
        if (data.path / "clean.scp").exists():
            jobs = {"dry": (dry, data), **jobs}
    for stage, options in STAGES.items():
        if timing or stage not in FIRST_SET_ONLY:
            jobs[stage] = (common.beamform, data.path, work / stage.strip("+ ").replace(" ", "-"), *options)
    if baselines:
        jobs["stock model"] = (common.decode, data.path, "--without", "speaker-model")
    return common.side_by_side(jobs | {"decode": (common.decode, data.path)})


def by_scene(data, words):
    """{scene: {column: errors}}"""
    scenes = {}
    for name, scene in sorted(data.scene_of.items(), key=lambda pair: pair[::-1]):
        scenes.setdefault(scene, []).append(name)
    return {
        scene: {row: common.wer(data.text, heard, names) for row, heard in words.items()}
        for scene, names in scenes.items()
    }


def accuracy(scenes):
    rows = [[scene, own["peer"].words, *(errors.rate for errors in own.values())] for scene, own in scenes.items()]
    return common.table(["scene", "words", *next(iter(scenes.values()))], rows)


def against_the_peer(sets):
    rows = []
    for scene in dict.fromkeys(scene for own in sets for scene in own):
        errors = common.pool([own[scene] for own in sets if scene in own])
        changes = [common.with_interval(errors[row] - errors["peer"], "+") for row in ("+ transform", "decode")]
        rows.append([scene, errors["peer"].words, errors["peer"].rate, *changes])
    return common.table(["scene", "words", "peer", "+ transform - peer", "decode - peer"], rows)


def pooled(errors):
    rows = [
        [row, common.with_interval(own), common.with_interval(own - errors["peer"], "+")] for row, own in errors.items()
    ]
    share, own_share = (
        100 * (1 - errors["+ transform"].total / errors[row].total) for row in ("closed form", "+ post-filter")
    )
    return (
        common.table(["pooled", "WER", "against the peer"], rows)
        + f"The default audio has {share:.1f}% fewer errors than the closed form's,\n"
        + f"and {own_share:.1f}% fewer than that of the post-filter, the last stage before the recognizer.\n"
    )


def speed(data, cpu):
    wpe, raw = cpu["peer"][0], cpu["one mic"]
    rows = [("nara_wpe", wpe, wpe, "nara_wpe"), ("peer", cpu["peer"].sum(), wpe, "nara_wpe")]
    rows += [(stage, cpu[stage], wpe, "nara_wpe") for stage in STAGES]
    rows += [
        (name, cpu[row], raw, "stock decode of one mic")
        for name, row in (("stock decode of one mic", "one mic"), ("decode", "decode"))
    ]
    cells = [[name, f"{own / data.seconds:.4f}", f"{other / own:.2f}", than] for name, own, other, than in rows]
    return common.table(["", "CPU", "times the speed", "of"], cells)


def main(work, *paths):
    print(f"{LEGEND}Machine: {common.machine()}.")
    sets = []
    for path in paths:
        data = common.Data(path)
        drawn_before = any(own.keys() == set(data.scene_of.values()) for own in sets)
        results = measure(data, work / path.name, timing=not sets, baselines=not drawn_before)
        words, cpu = ({row: result[part] for row, result in results.items()} for part in (0, 1))
        sets.append(scenes := by_scene(data, words))
        print(f"\n== {path.name}: {data.seconds:.0f} s\n\n{accuracy(scenes)}")
        print(pooled(common.pool(list(scenes.values()))), end="", flush=True)
        if len(sets) == 1:
            print(f"\n{speed(data, cpu)}", end="", flush=True)
    if len(sets) > 1:
        together = common.pool([errors for own in sets for errors in own.values()])
        print(f"\n== all sets\n\n{against_the_peer(sets)}\n{pooled(together)}", end="")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
