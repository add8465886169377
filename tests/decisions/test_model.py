import pytest

from tests.support.histories.machine import MODES, SendersDeliveries, explore


@pytest.mark.parametrize("mode", MODES)
def test_random_weeks_agree_with_the_model(mode):
    assert {"loaded", "held", "undone"} <= explore(mode, examples=6 if mode == "merge" else 4, steps=12).keys()


@pytest.mark.parametrize("mode", MODES)
def test_so_do_those_with_two_senders_and_changing_layouts(mode):
    assert {"loaded", "layout"} <= explore(mode, examples=3, steps=12, machine=SendersDeliveries).keys()
