-- Written by sqlnb compile dbt. Do not edit: --replace writes it anew.
-- What the model 'churn' reads, for each customer_id that is asked about at the variable as_of.

{{ config(materialized='table') }}

WITH
sqlnb_table_orders AS (SELECT * FROM {{ ref('orders') }}),

sqlnb_question_events AS (  -- The events that count: k1 is the key, and t the time
  SELECT src."customer_id" AS own_key1, src."customer_id" AS k1, CAST(EPOCH_US(src."ordered_at") AS DOUBLE) AS t
  FROM sqlnb_table_orders AS src
  WHERE src."customer_id" IS NOT NULL AND CAST(EPOCH_US(src."ordered_at") AS DOUBLE) IS NOT NULL
),

sqlnb_question_times AS (  -- When the question is asked; t counts microseconds
  SELECT as_of,
    CAST(EPOCH_US(CAST(as_of AS TIMESTAMP)) AS DOUBLE) AS t,
    CAST(EPOCH_US(CAST(as_of AS TIMESTAMP)) AS DOUBLE) - 90 * 86400e6 AS active_from
  FROM (
    SELECT
      (
        {% if var('as_of', '2024-10-14') == 'today' %}CAST(MAKE_TIMESTAMP(EPOCH_US(CURRENT_TIMESTAMP)) AS DATE){% else %}CAST('{{ modules.datetime.date.fromisoformat(var('as_of', '2024-10-14') | string) }}' AS DATE){% endif %}
      ) AS as_of
  ) AS d
),

sqlnb_question_active AS (  -- Who is asked about: the keys with an earlier event, within the active span if any
  SELECT e.own_key1, e.k1, g.as_of, g.t
  FROM sqlnb_question_events AS e
  CROSS JOIN sqlnb_question_times AS g
  WHERE e.t < g.t AND e.t >= g.active_from
  GROUP BY e.own_key1, e.k1, g.as_of, g.t
),

sqlnb_source AS (  -- The rows to derive values for
  SELECT *, CAST(EPOCH_US(CAST(src."as_of" AS TIMESTAMP)) AS DOUBLE) AS sqlnb_now
  FROM (SELECT own_key1 AS "customer_id", src.as_of AS "as_of" FROM sqlnb_question_active AS src) AS src
),

sqlnb_orders__asked AS (  -- The keys and times that are asked about
  SELECT DISTINCT k1, t
  FROM (SELECT src."customer_id" AS k1, sqlnb_now AS t FROM sqlnb_source AS src) AS r
  WHERE k1 IS NOT NULL AND t IS NOT NULL
),

sqlnb_orders__rows AS (  -- The rows of orders, each known only after its time t
  SELECT r.k1, r.t, r.orders__amount
  FROM (
    SELECT src."customer_id" AS k1, CAST(EPOCH_US(src."ordered_at") AS DOUBLE) AS t,
      CASE WHEN ABS(CAST(src."amount" AS DOUBLE)) <= 1.7976931348623157e+308 THEN CAST(src."amount" AS DOUBLE) END AS orders__amount
    FROM sqlnb_table_orders AS src
  ) AS r
  JOIN (SELECT k1, MAX(r.t) AS t FROM sqlnb_orders__asked AS r GROUP BY k1) AS p ON r.k1 = p.k1 AND r.t < p.t
),

sqlnb_orders__huge AS (  -- Numbers are summed in parts, so that no sum is rounded. The huge part is mostly 0
  SELECT *,
    CASE WHEN ABS(orders__amount) < 4294967296e0 / 2 THEN 0e0
      WHEN ABS(orders__amount) < 4e15 * 4294967296e0
        THEN CAST(FLOOR(orders__amount / 4294967296e0 + 0.5e0) AS DOUBLE) * 4294967296e0 ELSE orders__amount END AS orders__amount__huge
  FROM sqlnb_orders__rows
),

sqlnb_orders__fine AS (  -- The main part of each number; the tiny rest is summed apart
  SELECT *,
    CASE WHEN ABS(orders__amount - orders__amount__huge) < 0.0009765625e0 / 2 THEN 0e0
      WHEN ABS(orders__amount - orders__amount__huge) < 4e15 * 0.0009765625e0
        THEN CAST(FLOOR((orders__amount - orders__amount__huge) / 0.0009765625e0 + 0.5e0) AS DOUBLE) * 0.0009765625e0
      ELSE orders__amount - orders__amount__huge END AS orders__amount__fine
  FROM sqlnb_orders__huge
),

sqlnb_orders__by_time AS (  -- Rows of one key and time, as one
  SELECT k1, t, CAST(COUNT(*) AS DOUBLE) AS row_count,
    CAST(COALESCE(SUM(orders__amount__huge), 0e0) AS DOUBLE) AS orders_amount_huge_sum,
    CAST(COALESCE(SUM(orders__amount__fine), 0e0) AS DOUBLE) AS orders_amount_sum,
    CAST(
      COALESCE(SUM((r.orders__amount - orders__amount__huge) - orders__amount__fine), 0e0) AS DOUBLE
    ) AS orders_amount_tiny_sum,
    CAST(COUNT(r.orders__amount) AS DOUBLE) AS orders_amount_count,
    MAX(CASE WHEN t IS NOT NULL THEN r.orders__amount END) AS orders__amount
  FROM sqlnb_orders__fine AS r
  GROUP BY k1, t
),

sqlnb_orders__running AS (  -- Running totals. Markers (is_row = 0) at a window's two ends see only earlier rows
  SELECT k1, is_row, asked_at, back, SUM(r.row_count) OVER in_order AS row_count,
    SUM(r.orders_amount_huge_sum) OVER in_order AS orders_amount_huge_sum,
    SUM(r.orders_amount_sum) OVER in_order AS orders_amount_sum,
    SUM(r.orders_amount_tiny_sum) OVER in_order AS orders_amount_tiny_sum,
    SUM(r.orders_amount_count) OVER in_order AS orders_amount_count,
    MIN(CASE WHEN is_row = 1 THEN t END) OVER in_order AS first_t,
    MAX(CASE WHEN is_row = 1 THEN t END) OVER in_order AS last_t
  FROM (
    SELECT k1, t, 1 AS is_row, t AS asked_at, 0e0 AS back, row_count, orders_amount_huge_sum, orders_amount_sum,
      orders_amount_tiny_sum, orders_amount_count
    FROM sqlnb_orders__by_time
    UNION ALL
    SELECT r.k1, r.t - w.back, 0, r.t, w.back, CAST(0e0 AS DOUBLE), CAST(0e0 AS DOUBLE), CAST(0e0 AS DOUBLE),
      CAST(0e0 AS DOUBLE), CAST(0e0 AS DOUBLE)
    FROM sqlnb_orders__asked AS r
    CROSS JOIN (SELECT v.back AS back FROM (VALUES (0e0), (60 * 86400e6), (90 * 86400e6)) AS v(back)) AS w
  ) AS r
  WINDOW in_order AS (
    PARTITION BY k1 ORDER BY t NULLS FIRST, is_row NULLS FIRST ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
  )
),

sqlnb_orders__totals AS (  -- A window's total is that at its end (back = 0) less that at its start
  SELECT k1, asked_at AS t,
    MAX(CASE WHEN back = 0 THEN row_count END) AS row_count_ever,
    MAX(CASE WHEN back = 0 THEN r.last_t END) AS last_t,
    MAX(CASE WHEN back = 0 THEN r.first_t END) AS first_t,
    MAX(CASE WHEN back = 0 THEN orders_amount_huge_sum END) AS orders_amount_huge_sum_ever,
    MAX(CASE WHEN back = 0 THEN orders_amount_sum END) AS orders_amount_sum_ever,
    MAX(CASE WHEN back = 0 THEN orders_amount_tiny_sum END) AS orders_amount_tiny_sum_ever,
    MAX(CASE WHEN back = 0 THEN orders_amount_count END) AS orders_amount_count_ever,
    MAX(CASE WHEN back = 0 THEN row_count END)
      - MAX(CASE WHEN back = 60 * 86400e6 THEN row_count END) AS row_count_last_60,
    MAX(CASE WHEN back = 0 THEN orders_amount_huge_sum END)
      - MAX(CASE WHEN back = 90 * 86400e6 THEN orders_amount_huge_sum END) AS orders_amount_huge_sum_last_90,
    MAX(CASE WHEN back = 0 THEN orders_amount_sum END)
      - MAX(CASE WHEN back = 90 * 86400e6 THEN orders_amount_sum END) AS orders_amount_sum_last_90,
    MAX(CASE WHEN back = 0 THEN orders_amount_tiny_sum END)
      - MAX(CASE WHEN back = 90 * 86400e6 THEN orders_amount_tiny_sum END) AS orders_amount_tiny_sum_last_90,
    MAX(CASE WHEN back = 0 THEN orders_amount_count END)
      - MAX(CASE WHEN back = 90 * 86400e6 THEN orders_amount_count END) AS orders_amount_count_last_90,
    MAX(CASE WHEN back = 0 THEN orders_amount_huge_sum END)
      - MAX(CASE WHEN back = 60 * 86400e6 THEN orders_amount_huge_sum END) AS orders_amount_huge_sum_last_60,
    MAX(CASE WHEN back = 0 THEN orders_amount_sum END)
      - MAX(CASE WHEN back = 60 * 86400e6 THEN orders_amount_sum END) AS orders_amount_sum_last_60,
    MAX(CASE WHEN back = 0 THEN orders_amount_tiny_sum END)
      - MAX(CASE WHEN back = 60 * 86400e6 THEN orders_amount_tiny_sum END) AS orders_amount_tiny_sum_last_60
  FROM sqlnb_orders__running AS r
  WHERE is_row < 1
  GROUP BY k1, asked_at
),

sqlnb_derived_1 AS (  -- The same rows, with the inputs that are derived for them
  SELECT src.*,
    CASE WHEN src.sqlnb_now IS NOT NULL THEN COALESCE(orders__sums.row_count_ever, 0e0) END AS sqlnb__orders_count,
    (src.sqlnb_now - orders__sums.last_t) / 86400e6 AS sqlnb__orders_days_since_last,
    (src.sqlnb_now - orders__sums.first_t) / 86400e6 AS sqlnb__orders_days_since_first,
    CASE WHEN src.sqlnb_now IS NOT NULL
      THEN COALESCE(
        orders__sums.orders_amount_huge_sum_ever + orders__sums.orders_amount_sum_ever
          + orders__sums.orders_amount_tiny_sum_ever,
        0e0
      ) END / NULLIF(orders__sums.orders_amount_count_ever, 0) AS sqlnb__orders_mean_amount,
    orders__at_last_orders.orders__amount AS sqlnb__orders_last_amount,
    CASE WHEN src.sqlnb_now IS NOT NULL THEN COALESCE(orders__sums.row_count_last_60, 0e0) END AS sqlnb__orders_count_last_60_days,
    CASE WHEN src.sqlnb_now IS NOT NULL
      THEN COALESCE(
        orders__sums.orders_amount_huge_sum_last_90 + orders__sums.orders_amount_sum_last_90
          + orders__sums.orders_amount_tiny_sum_last_90,
        0e0
      ) END / NULLIF(orders__sums.orders_amount_count_last_90, 0) AS sqlnb__orders_mean_amount_last_90_days,
    CASE WHEN src.sqlnb_now IS NOT NULL
      THEN COALESCE(
        orders__sums.orders_amount_huge_sum_last_60 + orders__sums.orders_amount_sum_last_60
          + orders__sums.orders_amount_tiny_sum_last_60,
        0e0
      ) END AS sqlnb__orders_total_amount_last_60_days
  FROM sqlnb_source AS src
  LEFT JOIN sqlnb_orders__totals AS orders__sums
    ON orders__sums.k1 = src."customer_id" AND orders__sums.t = src.sqlnb_now
  LEFT JOIN sqlnb_orders__by_time AS orders__at_last_orders
    ON orders__at_last_orders.k1 = orders__sums.k1 AND orders__at_last_orders.t = orders__sums.last_t
)

SELECT src."customer_id" AS "customer_id", src."as_of" AS "as_of",
  CAST(src."sqlnb__orders_count" AS DOUBLE) AS "orders_count",
  CAST(src."sqlnb__orders_days_since_last" AS DOUBLE) AS "orders_days_since_last",
  CAST(src."sqlnb__orders_days_since_first" AS DOUBLE) AS "orders_days_since_first",
  CAST(src."sqlnb__orders_mean_amount" AS DOUBLE) AS "orders_mean_amount",
  CAST(src."sqlnb__orders_last_amount" AS DOUBLE) AS "orders_last_amount",
  CAST(src."sqlnb__orders_count_last_60_days" AS DOUBLE) AS "orders_count_last_60_days",
  CAST(src."sqlnb__orders_mean_amount_last_90_days" AS DOUBLE) AS "orders_mean_amount_last_90_days",
  CAST(src."sqlnb__orders_total_amount_last_60_days" AS DOUBLE) AS "orders_total_amount_last_60_days"
FROM sqlnb_derived_1 AS src
