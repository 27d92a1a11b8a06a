import numpy as np
import pytest
from simulate import RATE

import mlbeam
from mlbeam.adapt.e_step import Clue
from mlbeam.pipeline.layout import Layout, Run
from mlbeam.pipeline.pieces import Piece


@pytest.mark.parametrize(
    ("offset", "last", "start", "stop", "name"),
    [
        (0, True, 0, 5, "talk"),
        (0, True, 0, 3, "talk, 0 to 3 s"),
        (0, True, 3, 5, "talk, 3 to 5 s"),
        (0, False, 0, 5, "talk, 0 to 5 s"),
        (60, True, 0, 5, "talk, 60 to 65 s"),
    ],
)
def test_messages_about_a_part_give_its_times(offset, last, start, stop, name):
    audio = np.zeros((2, 5 * RATE), np.float32)
    piece = Piece(Clue("talk"), audio, slice(0, 5 * RATE), offset * RATE, last, RATE, (offset + 5) * RATE)
    scene = Layout([piece], [0], RATE).scene([Run(0, start * RATE, stop * RATE, 0)], audio, [0, 1], [])
    assert [clue.name for clue in scene.clues] == [name]


def test_unsmoothed_cepstra_lack_only_the_smoothing(room, sphinx):
    result = mlbeam.beamform(room[:, : 5 * RATE], RATE, recognizer=sphinx, iterations=1)
    ((output,),), transform = result._pools, result.weights.transform
    unsmoothed = output.cepstra(sphinx.front_end, smoothed=False)
    assert transform.smoothing > 0
    np.testing.assert_allclose(transform.smooth(unsmoothed, [len(unsmoothed)]), result.features, atol=1e-3)
