import pytest

from tests.support.expected import (
    BAD_ORDERS,
    BAD_URIAGE,
    CONSUMPTION,
    EMPLOYEES,
    GOOD_ORDERS,
    GOOD_URIAGE,
    STORE_SALES,
    assert_consumption,
    assert_employees,
    assert_orders,
    assert_store_sales,
    assert_summary,
    assert_uriage,
)
from tests.support.lake import SAMPLES


def test_orders_and_their_summary(shop):
    shop.land_sample(BAD_ORDERS)
    shop.land_sample(GOOD_ORDERS)
    assert shop.load("orders").status == 3
    assert_orders(shop)
    assert shop.run("summarize").status == 0
    assert_summary(shop)


def test_uriage(shop):
    shop.land_sample(GOOD_URIAGE)
    shop.land_sample(BAD_URIAGE)
    assert shop.load("uriage").status == 3
    assert_uriage(shop)


def test_employees_however_often_they_are_loaded(shop):
    for _ in range(2):
        shop.land_sample(EMPLOYEES)
        assert shop.load("employees").status == 0
        assert_employees(shop)


def test_store_sales_lack_one_store_on_their_second_day(shop):
    for file in STORE_SALES:
        shop.land_sample(file)
    assert shop.load("store_sales").status == 0
    assert_store_sales(shop)
    assert "store_sales: 3 of 4 senders loaded for 2025-04-02\n  absent: lisbon\n" in shop.run("status").out


@pytest.mark.parametrize("files", [CONSUMPTION, CONSUMPTION[::-1]])
def test_consumption_in_either_order(shop, files):
    for file in files:
        shop.land_sample(file)
        assert shop.load("consumption").status == 0
    assert shop.run("summarize").status == 0
    assert_consumption(shop)


def test_a_day_that_lacks_a_slot_is_counted_and_fails_a_check(shop):
    content = (SAMPLES / CONSUMPTION[0]).read_text().replace('<slot time="00:30">1.1</slot>', "", 1)
    shop.land(CONSUMPTION[0], content)
    assert shop.load("consumption").status == 0
    assert shop.run("summarize").status == 3
    assert shop.query("SELECT total_kwh, missing_slots FROM analytics.daily_consumption ORDER BY external_id") == [
        {"total_kwh": "54.10", "missing_slots": 1},
        {"total_kwh": "103.20", "missing_slots": 0},
    ]


def test_a_second_run_does_nothing(shop):
    shop.land_sample(GOOD_ORDERS)
    shop.land_sample(BAD_ORDERS)
    shop.load("orders")
    before = shop.table("analytics.orders").metadata_location
    again = shop.load("orders")
    assert (again.status, again.deliveries) == (0, [])
    assert shop.table("analytics.orders").metadata_location == before
    assert len(shop.notifications()) == 2
