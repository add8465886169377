SELECT order_id, COUNT(*) AS occurrences
FROM analytics.orders
GROUP BY order_id
HAVING COUNT(*) > 1
