import shutil
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pocketsphinx import Decoder, get_model_path
from simulate import RATE, TEXT, speech

import mlbeam
from mlbeam.recognizers.protocol import spoken_words
from mlbeam.recognizers.sphinx import FULL_SEARCH
from mlbeam.recognizers.sphinx_model import BYTE_ORDER_MARK, read_mixtures, write_mixtures

BUNDLED = Path(get_model_path("en-us/en-us"))
WORDS = spoken_words(TEXT)


@pytest.fixture
def one_search(monkeypatch):
    """So that a speaker's model that equals the stock one gives the same words."""
    monkeypatch.setattr("mlbeam.recognizers.sphinx.SPEAKER_SEARCH", FULL_SEARCH)


@pytest.fixture(scope="module")
def cepstra(sphinx):
    return sphinx.front_end.cepstra(speech() / 2 + np.random.default_rng(0).normal(0, 1e-4, len(speech())))


def test_the_aligned_states_are_likely_under_the_mixtures_that_we_read(sphinx, cepstra):
    (states,), (features,) = sphinx.align([cepstra], [TEXT]), sphinx.front_end.features([cepstra])
    right, late = (sphinx.mixtures.targets(features, np.roll(states, lag)).log_likelihoods.mean() for lag in (0, 5))
    assert right > late + 5
    assert np.mean(sphinx.align([cepstra])[0] == states) > 0.6


def test_the_states_are_nearly_those_of_pocketsphinxs_own_pass(sphinx, cepstra):
    def search():
        decoder.start_utt()
        decoder.process_cep(cepstra.astype(np.float32).tobytes(), full_utt=True)
        decoder.end_utt()

    decoder = Decoder(loglevel="FATAL", lm=None, bestpath=False)
    decoder.set_align_text(" ".join(WORDS))
    search()
    decoder.set_alignment()
    search()
    theirs = [int(state.name) for state in decoder.get_alignment().states() for _ in range(state.duration)]
    assert np.mean(sphinx.align([cepstra], [TEXT])[0][: len(theirs)] == theirs) > 0.85


def test_results_do_not_depend_on_what_was_decoded_before(sphinx, cepstra):
    fresh, other = mlbeam.Sphinx(), sphinx.front_end.cepstra(speech("other"))
    sphinx.decode([other]), sphinx.align([other], ["hello there"]), sphinx.align([other])
    assert sphinx.decode([cepstra]) == fresh.decode([cepstra])
    np.testing.assert_array_equal(sphinx.align([cepstra])[0], fresh.align([cepstra])[0])


def check_that_it_decodes_under_other_mixtures(recognizer, cepstra, folder, projection):
    config, own = recognizer._rough.config, recognizer.mixtures
    changed = mlbeam.MixtureModel([replace(s, means=s.means + 1, weights=s.weights[:, ::-1]) for s in own.streams])
    files = write_mixtures(changed, config, folder)
    for written, read in zip(changed.streams, read_mixtures({**dict(config.items()), **files}).streams, strict=True):
        np.testing.assert_allclose(read.means, written.means, rtol=1e-6, atol=1e-6)
        np.testing.assert_allclose(read.weights, written.weights, rtol=1e-5)
    assert recognizer.decode_under(own, [cepstra]) == (stock := recognizer.decode([cepstra]))
    far = mlbeam.MixtureModel([replace(s, means=s.means + 8) for s in own.streams])
    assert recognizer.decode_under(far, [cepstra]) != stock
    mixing = np.eye(13)[[0, *range(2, 13), 1]]  # of the cepstra, so of their deltas too
    undoing = np.linalg.inv(np.kron(np.eye(3), mixing) @ projection) @ projection
    assert recognizer.decode_under(own, [cepstra @ mixing], undoing) == stock != [[]]


@pytest.mark.usefixtures("one_search")
def test_it_decodes_under_other_mixtures(tmp_path, sphinx, cepstra):
    check_that_it_decodes_under_other_mixtures(sphinx, cepstra[:250], tmp_path, np.eye(39))


def test_a_model_whose_own_front_end_has_no_room_for_39_bands(tmp_path, cepstra):
    with (shutil.copytree(BUNDLED, tmp_path / "model") / "feat.params").open("a") as settings:
        settings.write("-samprate 8000 -lowerf 200 -upperf 2500 -nfilt 15 -nfft 256\n")
    own = mlbeam.Sphinx(tmp_path / "model")
    assert own.front_end.rate == 8000
    assert [word.text for word in own.decode_under(own.mixtures, [cepstra[:150]])[0]][:3] == WORDS[:3]


def test_scraps_and_digital_silence_have_no_words_under_other_mixtures(sphinx, cepstra):
    silence = sphinx.front_end.cepstra(np.zeros(RATE))
    assert sphinx.decode_under(sphinx.mixtures, [cepstra[:0], cepstra[:3], silence], np.eye(39)) == [[], [], []]


def test_a_grammar_a_dictionary_and_a_language_model_of_ones_own(tmp_path, sphinx, cepstra):
    vocabulary = sorted(set(WORDS))
    lines = Path(get_model_path("en-us/cmudict-en-us.dict")).read_text().splitlines()
    (tmp_path / "dict").write_text(
        "".join(f"{line}\n" for line in lines if line.split()[0].partition("(")[0] in vocabulary)
    )
    (tmp_path / "gram").write_text(f"#JSGF V1.0;\ngrammar g;\npublic <s> = {' '.join(WORDS)} | {WORDS[0]};\n")
    unigrams = "".join(f"-1.5 {word}\n" for word in ["<s>", "</s>", *vocabulary])
    (tmp_path / "lm").write_text(f"\\data\\\nngram 1={len(vocabulary) + 2}\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    for search in ({"jsgf": tmp_path / "gram"}, {"lm": tmp_path / "lm"}):
        own = mlbeam.Sphinx(BUNDLED, dictionary=tmp_path / "dict", **search)
        assert sum(a.text == b for a, b in zip(own.decode([cepstra])[0], WORDS, strict=False)) > 0.5 * len(WORDS)
        assert own.align([cepstra])[0] is not None
        assert len(own.decode_under(own.mixtures, [cepstra], np.eye(39))[0]) > 0.5 * len(WORDS)


@pytest.mark.parametrize("projected", [False, True])
@pytest.mark.usefixtures("one_search")
def test_a_continuous_model(tmp_path, sphinx, room, cepstra, projected):
    """The bundled model with one Gaussian for each senone, in the layout of a continuous one."""
    shutil.copytree(BUNDLED, model := tmp_path / "continuous", ignore=shutil.ignore_patterns("sendump"))
    options = (model / "feat.params").read_text().replace("-model ptm", "-model cont")
    (model / "feat.params").write_text("".join(line for line in options.splitlines(True) if "svspec" not in line))
    means, variances = (
        np.hstack(part) for part in zip(*(stream.moments() for stream in sphinx.mixtures.streams), strict=True)
    )
    projection = np.eye(39)[::-1] if projected else np.eye(39)
    means, variances = means @ projection, variances @ projection
    for name, shape, values in (
        ("means", (5126, 1, 1, 39), means),
        ("variances", (5126, 1, 1, 39), variances),
        ("mixture_weights", (5126, 1, 1), np.ones(5126)),
        ("feature_transform" if projected else "unused", (1, 39, 39), projection.T),
    ):
        header = (
            b"s3\nversion 1.0\nendhdr\n" + BYTE_ORDER_MARK + struct.pack(f"<{len(shape) + 1}i", *shape, values.size)
        )
        (model / name).write_bytes(header + values.astype("<f4").tobytes())
    own = mlbeam.Sphinx(model)
    np.testing.assert_allclose(own.mixtures.streams[0].means[:, 0], means, atol=1e-4)
    result = mlbeam.beamform(room[:, : 5 * RATE], RATE, recognizer=own, iterations=1)
    assert result.likelihoods[1] > result.likelihoods[0]
    assert len(set(result.words) & set(WORDS)) >= 4
    check_that_it_decodes_under_other_mixtures(own, cepstra[:150], tmp_path, projection)


@pytest.mark.parametrize("option", ["model", "lm", "dictionary", "jsgf"])
def test_a_missing_or_broken_file_is_named(tmp_path, option):
    with pytest.raises(mlbeam.MlbeamError, match="absent: No such file"):
        mlbeam.Sphinx(**{option: tmp_path / "absent"})
    (tmp_path / "junk").write_text("this is not it\n")
    with pytest.raises(mlbeam.MlbeamError, match="junk"):
        mlbeam.Sphinx(**{option: tmp_path / "junk"})
