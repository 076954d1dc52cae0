-- Written by sqlnb compile dbt. Do not edit: --replace writes it anew.
-- Each stored score, beside what then happened.

{{ config(materialized='view') }}

WITH
sqlnb_table_orders AS (SELECT * FROM {{ ref('orders') }}),
sqlnb_scores AS (SELECT * FROM {{ ref('churn_scores') }}),

sqlnb_question_windows AS (  -- The keys and times that are asked about
  SELECT DISTINCT src."customer_id" AS k1,
    CAST(EPOCH_US(CAST(src."as_of" AS TIMESTAMP)) AS DOUBLE) AS t,
    CAST(EPOCH_US(CAST(src."as_of" AS TIMESTAMP)) AS DOUBLE) + 60 * 86400e6 AS closes
  FROM sqlnb_scores AS src
),

sqlnb_question_events AS (  -- The events that count: k1 is the key, and t the time
  SELECT src."customer_id" AS own_key1, src."customer_id" AS k1, CAST(EPOCH_US(src."ordered_at") AS DOUBLE) AS t
  FROM sqlnb_table_orders AS src
  WHERE src."customer_id" IS NOT NULL AND CAST(EPOCH_US(src."ordered_at") AS DOUBLE) IS NOT NULL
),

sqlnb_question_buckets_t AS (  -- Only to make the join fast: each window, in the two buckets of time it may touch
  SELECT g.*, FLOOR(g.t / 5189184000000e0) + b.step AS bucket
  FROM sqlnb_question_windows AS g
  CROSS JOIN (SELECT v.step AS step FROM (VALUES (0), (1)) AS v(step)) AS b
),

sqlnb_question_labels AS (  -- The label of each key with an event in the horizon
  SELECT e.k1, g.t, 1 AS found, (COUNT(*) = 0) AS outcome
  FROM sqlnb_question_events AS e
  JOIN sqlnb_question_buckets_t AS g ON FLOOR(e.t / 5189184000000e0) = g.bucket AND e.k1 = g.k1
  WHERE e.t >= g.t AND e.t < g.closes
  GROUP BY e.k1, g.t
),

-- The label of any other key
sqlnb_question_no_events AS (SELECT (COUNT(*) = 0) AS outcome FROM sqlnb_question_events WHERE 1 = 0),

sqlnb_question_days AS (  -- The rows (n) of each day (d). From here to 'covered', stray dates are set aside
  SELECT FLOOR(t / 86400e6) AS d, MIN(t) AS first_t, CAST(COUNT(*) AS DOUBLE) AS n
  FROM (SELECT CAST(EPOCH_US(src."ordered_at") AS DOUBLE) AS t FROM sqlnb_table_orders AS src) AS r
  WHERE t IS NOT NULL
  GROUP BY FLOOR(t / 86400e6)
),

sqlnb_question_gaps AS (  -- The gaps between those days; side is negative for the earlier half of them
  SELECT r.*, r.d - LAG(r.d) OVER in_order AS gap, LEAD(r.d) OVER in_order AS next_d,
    r.n / EXP(AVG(LN(r.n)) OVER ()) AS size,
    2e0 * ROW_NUMBER() OVER in_order - COUNT(*) OVER () - 1 AS side,
    MAX(r.d) OVER () AS latest_d
  FROM (SELECT *, SUM(n) OVER () AS all_rows FROM sqlnb_question_days) AS r
  CROSS JOIN (
    SELECT
      CAST(EPOCH_US(CAST(CAST(MAKE_TIMESTAMP(EPOCH_US(CURRENT_TIMESTAMP)) AS DATE) AS TIMESTAMP)) AS DOUBLE)
        + 2 * 86400e6 AS t
  ) AS b
  WHERE r.first_t < b.t
  WINDOW in_order AS (ORDER BY r.d NULLS FIRST)
),

sqlnb_question_pace AS (  -- Each day's rows, as a share of a usual day's
  SELECT *, CASE WHEN size > 10 THEN 10e0 ELSE size END AS weight, COALESCE(EXP(AVG(LN(gap)) OVER ()), 1e0) AS usual_gap
  FROM sqlnb_question_gaps
),

sqlnb_question_earnings AS (  -- Rate each day as the table's first, and as its last: rows earn, and time costs
  SELECT *,
    SUM(CASE WHEN weight > 1 THEN weight ELSE 1e0 END) OVER (ORDER BY d DESC) + 0.05e0 * d / usual_gap AS from_here,
    SUM(weight) OVER (ORDER BY d NULLS FIRST) - 0.05e0 * d / usual_gap AS until_here,
    AVG(weight) OVER (ORDER BY d NULLS FIRST ROWS BETWEEN 60 PRECEDING AND CURRENT ROW) AS pace
  FROM sqlnb_question_pace
),

sqlnb_question_ends AS (  -- The best first and last day; rows outside them are strays
  SELECT *,
    FIRST_VALUE(d) OVER (
      ORDER BY CASE WHEN side <= 0 THEN 0 ELSE 1 END NULLS FIRST, from_here DESC, d NULLS FIRST
    ) AS first_d,
    FIRST_VALUE(
      CASE WHEN latest_d - d <= 4e0 * usual_gap THEN latest_d WHEN next_d - d <= 4e0 * usual_gap THEN next_d ELSE d END
    ) OVER (ORDER BY CASE WHEN side >= 0 THEN 0 ELSE 1 END NULLS FIRST, until_here DESC, d NULLS FIRST) AS last_d
  FROM sqlnb_question_earnings
),

sqlnb_question_covered AS (  -- The days on which the table really has rows
  SELECT *,
    CASE WHEN d - LAG(d) OVER in_order > 21e0 * FLOOR(usual_gap + 1e-6) AND d - LAG(d) OVER in_order - 1 >= 60
      AND LAG(d) OVER in_order - LAG(d, 8) OVER in_order <= 14 * FLOOR(usual_gap + 1e-6) THEN 1 ELSE 0 END AS is_after_hole
  FROM sqlnb_question_ends
  WHERE d >= first_d AND d <= last_d
    AND (
      d = first_d OR d = last_d OR weight * usual_gap >= 0.05e0 * pace * gap
        OR weight * usual_gap >= 0.05e0 * pace * (next_d - d)
    )
  WINDOW in_order AS (ORDER BY d NULLS FIRST)
),

sqlnb_question_stretches AS (  -- The times between missed loads
  SELECT CASE WHEN stretch = 0 THEN -1e+300 ELSE MIN(d) * 86400e6 END AS opens,
    (MAX(d) + CASE WHEN MAX(d) < MAX(last_d) THEN 1 ELSE 0 END) * 86400e6 AS closes
  FROM (SELECT *, SUM(is_after_hole) OVER (ORDER BY d NULLS FIRST) AS stretch FROM sqlnb_question_covered) AS r
  GROUP BY stretch
),

sqlnb_question_finished AS (  -- The times whose whole horizon is loaded. At any other, the label is NULL
  SELECT DISTINCT g.t, 1 AS found
  FROM sqlnb_question_windows AS g
  CROSS JOIN sqlnb_question_stretches AS s
  WHERE g.t >= s.opens AND g.closes <= s.closes
)

SELECT src."customer_id" AS "customer_id", src."as_of" AS "as_of", src."rank" AS "rank",
  src."prediction" AS "prediction", src."probability" AS "probability", src."p_false" AS "p_false",
  src."p_true" AS "p_true", src."reason_1" AS "reason_1", src."reason_2" AS "reason_2",
  src."model_version" AS "model_version", src."model_id" AS "model_id",
  CASE WHEN x.found = 1 AND src."customer_id" IS NOT NULL
    THEN CASE WHEN CASE WHEN l.found = 1 THEN l.outcome ELSE z.outcome END THEN TRUE
      WHEN NOT CASE WHEN l.found = 1 THEN l.outcome ELSE z.outcome END THEN FALSE END END AS "label"
FROM sqlnb_scores AS src
LEFT JOIN sqlnb_question_labels AS l
  ON l.k1 = src."customer_id" AND l.t = CAST(EPOCH_US(CAST(src."as_of" AS TIMESTAMP)) AS DOUBLE)
CROSS JOIN sqlnb_question_no_events AS z
LEFT JOIN sqlnb_question_finished AS x ON x.t = CAST(EPOCH_US(CAST(src."as_of" AS TIMESTAMP)) AS DOUBLE)
