-- The days on which the summary and the orders disagree. A day that only one of them has is among them.
WITH both_sides AS (
    SELECT order_date, 1 AS orders, total_amount AS amount, 0 AS summary_orders, 0 AS summary_amount
    FROM analytics.orders
    UNION ALL
    SELECT order_date, 0, 0, order_count, total_amount
    FROM analytics.daily_summary
)
SELECT
    order_date,
    SUM(orders) AS orders,
    SUM(summary_orders) AS summary_orders,
    SUM(amount) AS amount,
    SUM(summary_amount) AS summary_amount
FROM both_sides
GROUP BY order_date
HAVING SUM(both_sides.orders) <> SUM(both_sides.summary_orders)
    OR SUM(both_sides.amount) <> SUM(both_sides.summary_amount)
