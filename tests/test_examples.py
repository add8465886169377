from expected import BAD_ORDERS, BAD_URIAGE, GOOD_ORDERS, GOOD_URIAGE, assert_orders, assert_summary, assert_uriage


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


def test_a_second_run_does_nothing(shop):
    shop.land_sample(GOOD_ORDERS)
    shop.land_sample(BAD_ORDERS)
    shop.load("orders")
    before = shop.table("analytics.orders").metadata_location
    again = shop.load("orders")
    assert (again.status, again.deliveries) == (0, [])
    assert shop.table("analytics.orders").metadata_location == before
    assert len(shop.notifications()) == 2
