from types import SimpleNamespace

import numpy as np
import pytest
from simulate import RATE, TEXT, record, speech

import mlbeam
from mlbeam.adapt import transcriber
from mlbeam.adapt.transcriber import Transcriber
from mlbeam.evaluate.wer import count_errors


class Spy:
    """An utterance's cepstra hold its number. Its word tells which utterances the model was fitted to."""

    front_end = SimpleNamespace(rate=RATE, shift=160, features=list)
    mixtures = SimpleNamespace(dimension=1)

    def __init__(self, unalignable=()):
        self.unalignable, self.decodes = unalignable, 0

    def decode(self, cepstra):
        return self.decode_under(set(), cepstra)

    def decode_under(self, teachers, cepstra):
        self.decodes += len(cepstra)
        return [[mlbeam.Word(f"{own[0, 0]:g}:{''.join(sorted(teachers))}", 0, 1)] for own in cepstra]

    def align(self, cepstra, transcripts):
        return [None if own[0, 0] in self.unalignable else np.arange(len(own)) for own in cepstra]


@pytest.fixture
def heard(monkeypatch):
    monkeypatch.setattr(transcriber, "fit_to_speaker", lambda _, features, __: {f"{x:g}" for x in np.unique(features)})

    def run(spy, *pools, adapting=True):
        hear, numbers = Transcriber(spy, adapting=adapting), iter(range(99))
        pools = [[np.full((100 * seconds, 1), next(numbers)) for seconds in pool] for pool in pools]
        return " ".join(words[0].text for pool in pools for words in hear(pool, pool))

    return run


@pytest.mark.parametrize(
    ("pools", "expected", "decodes"),
    [
        ([[20]], "0:", 1),
        ([[2, 2]], "0: 1:", 2),
        ([[10, 10, 10]], "0:12 1:02 2:01", 5),
        ([[5] * 6], "0:2345 1:2345 2:0145 3:0145 4:0123 5:0123", 10),
        ([[15, 15], [9, 9], [9]], "0:1 1:0 2:01 3:01 4:0123", 6),
        ([[100], [100], [100], [100]], "0: 1:0 2:01 3:12", 4),
    ],
)
def test_an_utterance_is_decoded_under_a_model_of_the_others_only(heard, pools, expected, decodes):
    assert heard(spy := Spy(), *pools) == expected
    assert spy.decodes == decodes


def test_what_cannot_be_aligned_teaches_nothing(heard):
    assert heard(Spy(unalignable=[1]), [10, 10, 10]) == "0:2 1:02 2:0"
    assert heard(Spy(unalignable=[0, 1]), [10, 10]) == "0: 1:"


def test_the_matrix_takes_an_utterances_own_frames_too_and_no_smoothed_ones(monkeypatch):
    """Smoothed cepstra hold their number plus a half. The matrix is the sum of the numbers that it saw."""
    calls, spy = [], Spy()
    spy.maps_features, spy.decode = True, lambda cepstra: spy.decode_under([], cepstra, np.eye(1))
    spy.decode_under = lambda taught, own, matrix: calls.append((own[0][0, 0], matrix.item(), taught)) or [[]]
    monkeypatch.setattr(transcriber, "fit_to_speaker", lambda _, features, __: np.unique(features).tolist())
    monkeypatch.setattr(transcriber, "fit_matrix", lambda _, own, *__: np.eye(1) * np.unique(own).sum())
    unsmoothed = [np.full((1000, 1), number) for number in (2, 10, 100)]
    Transcriber(spy, adapting=True)([own + 0.5 for own in unsmoothed], unsmoothed)
    assert calls == [
        (2.5, 1, []),
        (10, 2, [2 * 2]),
        (100, 12, [2 * 12, 10 * 12]),
        (2, 112, [10 * 112, 100 * 112]),
        (10, 112, [2 * 112, 100 * 112]),
    ]


def test_it_can_be_left_out(heard):
    assert heard(Spy(), [10, 10], adapting=False) == "0: 1:"


def test_a_voice_that_the_model_does_not_fit_gets_fewer_errors(sphinx):
    takes = [record(speech(), 1, seed, rt60=0.2, snr=15)[0] for seed in range(3)]
    cepstra = [sphinx.front_end.cepstra(take) for take in takes]

    def errors(adapting):
        words = Transcriber(sphinx, adapting=adapting)(cepstra, cepstra)
        heard = {str(index): " ".join(word.text for word in own) for index, own in enumerate(words)}
        return count_errors(dict.fromkeys(heard, TEXT), heard).total

    assert errors(True) < 0.8 * errors(False)


@pytest.mark.parametrize(
    ("options", "adapts"),
    [({}, True), ({"without": "speaker-model"}, False), ({"model": "none"}, False), ({"iterations": 0}, False)],
    ids=str,
)
def test_only_a_run_that_the_recognizer_steers_fits_its_model(monkeypatch, sphinx, options, adapts):
    models = []
    monkeypatch.setattr(sphinx, "decode", lambda cepstra: [[mlbeam.Word("the", 0, 1)] for _ in cepstra])
    monkeypatch.setattr(sphinx, "align", lambda cepstra, _=None: [np.arange(len(own)) for own in cepstra])
    monkeypatch.setattr(sphinx, "decode_under", lambda model, own, _: models.append(model) or sphinx.decode(own))
    result = mlbeam.beamform(record(np.tile(speech(), 4), 1, rt60=0), RATE, recognizer=sphinx, **options)
    assert result.words == ["the", "the"]
    assert bool(models) == adapts
