import pytest

from tests.support.histories.machine import MODES, SendersDeliveries, explore


@pytest.mark.parametrize("mode", MODES)
def test_long_random_histories_agree_with_the_model(mode):
    # A merge holds few files, so it takes more histories to see a release fail.
    seen = explore(mode, examples=30 if mode == "merge" else 15, steps=25)
    assert {"loaded", "held", "duplicate", "superseded", "undone", "release: loaded", "release: held"} <= seen.keys()


@pytest.mark.parametrize("mode", MODES)
def test_so_do_those_with_two_senders_and_changing_layouts(mode):
    seen = explore(mode, examples=18 if mode == "merge" else 10, steps=30, machine=SendersDeliveries)
    assert {"loaded", "held", "duplicate", "undone", "release: loaded", "layout"} <= seen.keys()
