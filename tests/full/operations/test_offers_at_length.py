import pytest

from tests.support.layouts import check_that_pasting_keeps_the_values


@pytest.mark.parametrize("seed", range(100, 160))
def test_the_offered_layouts_keep_the_values(lake, seed):
    check_that_pasting_keeps_the_values(lake, seed)
