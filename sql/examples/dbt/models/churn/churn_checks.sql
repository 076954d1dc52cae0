-- Written by sqlnb compile dbt. Do not edit: --replace writes it anew.
-- Whether each table still holds the history that the scores need.

{{ config(materialized='view') }}

WITH
sqlnb_table_orders AS (SELECT * FROM {{ ref('orders') }}),
sqlnb_inputs AS (SELECT * FROM {{ ref('churn_inputs') }}),

sqlnb_check_1 AS (  -- Whether anyone can be asked about, in 'orders'
  SELECT 'orders' AS table_name,
    CASE WHEN n = 0 THEN 'nobody to ask about'
      WHEN NOT (
        COALESCE(t, -1e+300)
          <= (
            SELECT COALESCE(CAST(EPOCH_US(x) AS DOUBLE), -1e+300) AS t
            FROM (
              SELECT MAX(src."ordered_at") AS x
              FROM sqlnb_table_orders AS src
              WHERE CAST(EPOCH_US(src."ordered_at") AS DOUBLE)
                < CAST(EPOCH_US(CAST(CAST(MAKE_TIMESTAMP(EPOCH_US(CURRENT_TIMESTAMP)) AS DATE) AS TIMESTAMP)) AS DOUBLE)
                  + 2 * 86400e6
            ) AS latest
          ) + (4 * 86400e6 + 47700000000e0)
      ) THEN 'stopped' END AS problem
  FROM (
    SELECT COUNT(*) AS n, MAX(r.t) AS t
    FROM (SELECT CAST(EPOCH_US(CAST(src."as_of" AS TIMESTAMP)) AS DOUBLE) AS t FROM sqlnb_inputs AS src LIMIT 1) AS r
  ) AS a
),

sqlnb_scored AS MATERIALIZED (  -- The latest time that is scored
  SELECT MAX(r.t) AS t
  FROM (SELECT CAST(EPOCH_US(CAST(src."as_of" AS TIMESTAMP)) AS DOUBLE) AS t FROM sqlnb_inputs AS src) AS r
),

sqlnb_orders__rows AS (  -- The rows of orders, each known only after its time t
  SELECT k1, t
  FROM (
    SELECT src."customer_id" AS k1, CAST(EPOCH_US(src."ordered_at") AS DOUBLE) AS t
    FROM sqlnb_table_orders AS src
  ) AS r
  WHERE t IS NOT NULL
),

sqlnb_days AS (  -- The rows (n) of each day (d). From here to 'covered', stray dates are set aside
  SELECT table_name, FLOOR(t / 86400e6) AS d, MIN(t) AS first_t, MAX(t) AS last_t, CAST(COUNT(*) AS DOUBLE) AS n
  FROM (SELECT 'orders' COLLATE C AS table_name, t FROM sqlnb_orders__rows) AS r
  WHERE t IS NOT NULL
  GROUP BY table_name, FLOOR(t / 86400e6)
),

sqlnb_gaps AS (  -- The gaps between those days; side is negative for the earlier half of them
  SELECT r.*, r.d - LAG(r.d) OVER in_order AS gap, LEAD(r.d) OVER in_order AS next_d,
    r.n / EXP(AVG(LN(r.n)) OVER (PARTITION BY r.table_name)) AS size,
    2e0 * ROW_NUMBER() OVER in_order - COUNT(*) OVER (PARTITION BY r.table_name) - 1 AS side,
    MAX(r.last_t) OVER (PARTITION BY r.table_name) AS latest,
    MAX(r.d) OVER (PARTITION BY r.table_name) AS latest_d
  FROM (SELECT *, SUM(n) OVER (PARTITION BY table_name) AS all_rows FROM sqlnb_days) AS r
  CROSS JOIN sqlnb_scored AS b
  WHERE r.first_t < b.t
  WINDOW in_order AS (PARTITION BY r.table_name ORDER BY r.d NULLS FIRST)
),

sqlnb_pace AS (  -- Each day's rows, as a share of a usual day's
  SELECT *, CASE WHEN size > 10 THEN 10e0 ELSE size END AS weight,
    COALESCE(EXP(AVG(LN(gap)) OVER (PARTITION BY table_name)), 1e0) AS usual_gap
  FROM sqlnb_gaps
),

sqlnb_earnings AS (  -- Rate each day as the table's first, and as its last: rows earn, and time costs
  SELECT *,
    SUM(CASE WHEN weight > 1 THEN weight ELSE 1e0 END) OVER (PARTITION BY table_name ORDER BY d DESC)
      + 0.05e0 * d / usual_gap AS from_here,
    SUM(weight) OVER (PARTITION BY table_name ORDER BY d NULLS FIRST) - 0.05e0 * d / usual_gap AS until_here,
    AVG(weight) OVER (PARTITION BY table_name ORDER BY d NULLS FIRST ROWS BETWEEN 60 PRECEDING AND CURRENT ROW) AS pace
  FROM sqlnb_pace
),

sqlnb_ends AS (  -- The best first and last day; rows outside them are strays
  SELECT *,
    FIRST_VALUE(d) OVER (
      PARTITION BY table_name ORDER BY CASE WHEN side <= 0 THEN 0 ELSE 1 END NULLS FIRST, from_here DESC, d NULLS FIRST
    ) AS first_d,
    FIRST_VALUE(
      CASE WHEN latest_d - d <= 4e0 * usual_gap THEN latest_d WHEN next_d - d <= 4e0 * usual_gap THEN next_d ELSE d END
    ) OVER (
      PARTITION BY table_name ORDER BY CASE WHEN side >= 0 THEN 0 ELSE 1 END NULLS FIRST, until_here DESC, d NULLS FIRST
    ) AS last_d
  FROM sqlnb_earnings
),

sqlnb_covered AS (  -- The days on which the table really has rows
  SELECT *, first_t - LAG(last_t) OVER (PARTITION BY table_name ORDER BY d NULLS FIRST) AS pause
  FROM sqlnb_ends
  WHERE d >= first_d AND d <= last_d
    AND (
      d = first_d OR d = last_d OR weight * usual_gap >= 0.05e0 * pace * gap
        OR weight * usual_gap >= 0.05e0 * pace * (next_d - d)
    )
),

sqlnb_trends AS (  -- fall is the rows a day in the last 7 days, as a share of those in the 60 before
  SELECT r.*, s.t - r.first_t AS age,
    ROW_NUMBER() OVER (PARTITION BY r.table_name ORDER BY r.d DESC) AS days_back,
    CASE WHEN SUM(r.n) OVER in_order >= 60 * 4e0
      THEN AVG(r.weight) OVER (
        PARTITION BY r.table_name ORDER BY r.d NULLS FIRST ROWS BETWEEN 6 PRECEDING AND CURRENT ROW
      ) / AVG(r.weight) OVER in_order END AS fall
  FROM sqlnb_covered AS r
  CROSS JOIN sqlnb_scored AS s
  WINDOW in_order AS (PARTITION BY r.table_name ORDER BY r.d NULLS FIRST ROWS BETWEEN 66 PRECEDING AND 7 PRECEDING)
),

sqlnb_figures AS (  -- How each table has been loading
  SELECT table_name, CAST(NULL AS DOUBLE) AS pause,
    MAX(CASE WHEN days_back = 1 THEN last_t END) AS latest,
    MAX(CASE WHEN days_back = 1 THEN r.all_rows END) AS all_rows,
    MAX(CASE WHEN days_back = 1 THEN r.fall END) AS fall,
    MAX(CASE WHEN age < r.pause THEN r.pause END) AS silence,
    MIN(CASE WHEN days_back < 400 AND (days_back > 60 OR first_t < 19950 * 86400e6) THEN r.fall END) AS steepest_fall
  FROM sqlnb_trends AS r
  GROUP BY table_name
),

sqlnb_orders__asked AS (  -- The keys and times that are asked about
  SELECT DISTINCT k1, t
  FROM (
    SELECT src."customer_id" AS k1, CAST(EPOCH_US(CAST(src."as_of" AS TIMESTAMP)) AS DOUBLE) AS t
    FROM sqlnb_inputs AS src
  ) AS r
  WHERE k1 IS NOT NULL AND t IS NOT NULL
),

sqlnb_tables AS (  -- depth is the mean ln(1 + a key's rows). usual_ and the allowed pause are training's
  SELECT 'orders' COLLATE C AS table_name,
    (SELECT COUNT(*) FROM (SELECT 1 AS one FROM sqlnb_table_orders LIMIT 1) AS r) AS has_rows,
    2.578752e0 AS usual_depth, 5928e0 AS usual_rows, 3 * 86400e6 + 26100000000e0 AS allowed, asked_keys, depth
  FROM (
    SELECT COUNT(*) AS asked_keys, AVG(LN(1e0 + n)) AS depth
    FROM (
      SELECT SUM(is_row) AS n
      FROM (
        SELECT k1, 1 AS is_row
        FROM (SELECT r.* FROM sqlnb_orders__rows AS r CROSS JOIN sqlnb_scored AS s WHERE r.t < s.t) AS r
        UNION ALL
        SELECT k1, 0
        FROM sqlnb_orders__asked
      ) AS r
      GROUP BY k1
      HAVING MIN(is_row) = 0
    ) AS k
  ) AS k
),

sqlnb_check_2 AS (  -- Whether the inputs' history is whole, in 'orders'
  SELECT k.table_name,
    CASE
      WHEN k.has_rows = 0 THEN 'empty'
      WHEN s.t > f.latest + k.allowed THEN 'stopped'
      WHEN f.silence > k.allowed THEN 'has a gap'
      WHEN f.all_rows < 0.5e0 * k.usual_rows AND COALESCE(k.depth, -1) < 0.9e0 * k.usual_depth THEN 'has lost rows'
      WHEN f.fall < 0.5e0 AND f.fall < 0.75e0 * COALESCE(f.steepest_fall, 1e0) THEN 'has far fewer new rows'
      WHEN (k.asked_keys >= 10 AND k.asked_keys * k.usual_depth >= 20 AND k.depth < 0.25e0 * k.usual_depth)
        OR (k.usual_rows IS NOT NULL AND k.usual_depth > 0 AND f.latest IS NULL AND s.t IS NOT NULL) THEN 'thin'
    END AS problem,
    f.latest, k.allowed, f.silence
  FROM sqlnb_tables AS k
  CROSS JOIN sqlnb_scored AS s
  LEFT JOIN sqlnb_figures AS f ON f.table_name = k.table_name
)

SELECT table_name, COALESCE(problem, 'ok') AS status
FROM (SELECT table_name, problem FROM sqlnb_check_1 UNION ALL SELECT table_name, problem FROM sqlnb_check_2) AS c
WHERE {{ '1 = 0' if flags.EMPTY else '1 = 1' }}
