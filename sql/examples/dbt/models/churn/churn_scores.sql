-- Written by sqlnb compile dbt. Do not edit: --replace writes it anew.
-- The scores of the model 'churn', which predicts count(*) = 0 over the next 60 days.
-- Each run adds the rows of one as_of, or replaces them.

{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='as_of', full_refresh=False, on_schema_change='append_new_columns') }}

-- depends_on: {{ ref('churn_checks') }}

WITH
sqlnb_inputs AS (SELECT * FROM {{ ref('churn_inputs') }}),

sqlnb_rows AS (  -- The rows to score; NaN is missing
  SELECT src."customer_id" AS k1_customer_id, src."as_of" AS k2_as_of, src."orders_count" AS u1_orders_count,
    src."orders_days_since_last" AS u2_orders_days_since_last,
    src."orders_days_since_first" AS u3_orders_days_since_first,
    CASE WHEN ABS(src."orders_mean_amount") <= 1.7976931348623157e+308 THEN src."orders_mean_amount" END AS u4_orders_mean_amount,
    src."orders_last_amount" AS u5_orders_last_amount,
    src."orders_count_last_60_days" AS u6_orders_count_last_60_days,
    CASE WHEN ABS(src."orders_mean_amount_last_90_days") <= 1.7976931348623157e+308
      THEN src."orders_mean_amount_last_90_days" END AS u7_orders_mean_amount_last_90_days,
    CASE WHEN ABS(src."orders_total_amount_last_60_days") <= 1.7976931348623157e+308
      THEN src."orders_total_amount_last_60_days" END AS u8_orders_total_amount_last_60_days,
    src."as_of" AS list_time, src."customer_id" AS list_key_1
  FROM sqlnb_inputs AS src
),

sqlnb_weights AS (  -- The weights: what an input or pair adds to the log odds of true. ELSE: if NULL
  SELECT *,
    CASE
      WHEN u1_orders_count <= 1 THEN -0.30068e0
      WHEN u1_orders_count <= 4 THEN -0.098096e0
      WHEN u1_orders_count <= 7 THEN -0.252902e0
      WHEN u1_orders_count <= 11 THEN -0.155236e0
      WHEN u1_orders_count <= 12 THEN -0.020618e0
      WHEN u1_orders_count <= 14 THEN 0.073494e0
      WHEN u1_orders_count <= 19 THEN 0.258452e0
      WHEN u1_orders_count <= 22 THEN 0.501252e0
      WHEN u1_orders_count <= 27 THEN 0.674686e0
      WHEN u1_orders_count <= 30 THEN 0.914936e0
      WHEN u1_orders_count IS NOT NULL THEN 1.17423e0
      ELSE 0e0 END AS x1_orders_count_2,
    CASE
      WHEN u2_orders_days_since_last <= 2 THEN 0.14397e0
      WHEN u2_orders_days_since_last <= 4 THEN 0.045048e0
      WHEN u2_orders_days_since_last <= 6 THEN -0.078142e0
      WHEN u2_orders_days_since_last <= 10 THEN -0.183728e0
      WHEN u2_orders_days_since_last <= 23 THEN -0.25483e0
      WHEN u2_orders_days_since_last <= 30 THEN -0.147288e0
      WHEN u2_orders_days_since_last <= 35 THEN -0.01081e0
      WHEN u2_orders_days_since_last <= 40 THEN 0.133614e0
      WHEN u2_orders_days_since_last <= 43 THEN 0.258496e0
      WHEN u2_orders_days_since_last <= 47 THEN 0.415684e0
      WHEN u2_orders_days_since_last <= 52 THEN 0.613604e0
      WHEN u2_orders_days_since_last <= 64 THEN 0.926436e0
      WHEN u2_orders_days_since_last <= 68 THEN 1.267494e0
      WHEN u2_orders_days_since_last <= 80 THEN 1.501178e0
      WHEN u2_orders_days_since_last IS NOT NULL THEN 1.808778e0
      ELSE 0e0 END AS x2_orders_days_since_last_2,
    CASE
      WHEN u3_orders_days_since_first <= 10 THEN -1.828422e0
      WHEN u3_orders_days_since_first <= 25 THEN -1.588724e0
      WHEN u3_orders_days_since_first <= 30 THEN -1.250782e0
      WHEN u3_orders_days_since_first <= 35 THEN -0.963762e0
      WHEN u3_orders_days_since_first <= 41 THEN -0.653466e0
      WHEN u3_orders_days_since_first <= 47 THEN -0.357898e0
      WHEN u3_orders_days_since_first <= 52 THEN -0.079068e0
      WHEN u3_orders_days_since_first <= 57 THEN 0.275626e0
      WHEN u3_orders_days_since_first <= 63 THEN 0.501728e0
      WHEN u3_orders_days_since_first <= 68 THEN 0.656946e0
      WHEN u3_orders_days_since_first <= 80 THEN 0.80065e0
      WHEN u3_orders_days_since_first <= 105 THEN 0.918316e0
      WHEN u3_orders_days_since_first <= 115 THEN 0.804612e0
      WHEN u3_orders_days_since_first <= 125 THEN 0.656406e0
      WHEN u3_orders_days_since_first <= 170 THEN 0.521278e0
      WHEN u3_orders_days_since_first <= 185 THEN 0.337182e0
      WHEN u3_orders_days_since_first <= 197 THEN 0.188038e0
      WHEN u3_orders_days_since_first <= 210 THEN 0.036062e0
      WHEN u3_orders_days_since_first <= 230 THEN -0.124054e0
      WHEN u3_orders_days_since_first <= 255 THEN -0.219992e0
      WHEN u3_orders_days_since_first <= 265 THEN -0.092214e0
      WHEN u3_orders_days_since_first <= 295 THEN 0.009076e0
      WHEN u3_orders_days_since_first <= 305 THEN -0.213118e0
      WHEN u3_orders_days_since_first <= 312 THEN -0.373894e0
      WHEN u3_orders_days_since_first <= 340 THEN -0.53475e0
      WHEN u3_orders_days_since_first <= 355 THEN -0.404754e0
      WHEN u3_orders_days_since_first <= 365 THEN -0.220316e0
      WHEN u3_orders_days_since_first <= 410 THEN -0.036218e0
      WHEN u3_orders_days_since_first <= 430 THEN -0.255332e0
      WHEN u3_orders_days_since_first IS NOT NULL THEN -0.520576e0
      ELSE 0e0 END AS x3_orders_days_since_first_2,
    CASE
      WHEN u4_orders_mean_amount <= 11 THEN -3.242282e0
      WHEN u4_orders_mean_amount <= 14 THEN -3.025546e0
      WHEN u4_orders_mean_amount <= 15.3e0 THEN -2.766584e0
      WHEN u4_orders_mean_amount <= 16.7e0 THEN -2.627232e0
      WHEN u4_orders_mean_amount <= 17.2e0 THEN -2.380602e0
      WHEN u4_orders_mean_amount <= 19.5e0 THEN -2.259772e0
      WHEN u4_orders_mean_amount <= 21 THEN -1.996964e0
      WHEN u4_orders_mean_amount <= 22.7e0 THEN -1.71578e0
      WHEN u4_orders_mean_amount <= 23.3e0 THEN -1.541748e0
      WHEN u4_orders_mean_amount <= 25 THEN -1.349242e0
      WHEN u4_orders_mean_amount <= 25.5e0 THEN -1.178622e0
      WHEN u4_orders_mean_amount <= 27 THEN -0.976632e0
      WHEN u4_orders_mean_amount <= 27.5e0 THEN -0.84936e0
      WHEN u4_orders_mean_amount <= 28 THEN -0.73096e0
      WHEN u4_orders_mean_amount <= 29.7e0 THEN -0.550702e0
      WHEN u4_orders_mean_amount <= 30.8e0 THEN -0.282522e0
      WHEN u4_orders_mean_amount <= 32.3e0 THEN -0.110308e0
      WHEN u4_orders_mean_amount <= 33.5e0 THEN 0.101962e0
      WHEN u4_orders_mean_amount <= 35 THEN 0.285102e0
      WHEN u4_orders_mean_amount <= 37 THEN 0.43722e0
      WHEN u4_orders_mean_amount <= 38 THEN 0.625778e0
      WHEN u4_orders_mean_amount <= 40 THEN 0.804564e0
      WHEN u4_orders_mean_amount <= 43 THEN 1.093286e0
      WHEN u4_orders_mean_amount <= 46 THEN 1.424754e0
      WHEN u4_orders_mean_amount <= 48 THEN 1.671772e0
      WHEN u4_orders_mean_amount <= 51.5e0 THEN 1.859916e0
      WHEN u4_orders_mean_amount <= 55 THEN 2.151968e0
      WHEN u4_orders_mean_amount <= 57.5e0 THEN 2.4704e0
      WHEN u4_orders_mean_amount <= 62 THEN 2.730598e0
      WHEN u4_orders_mean_amount <= 66 THEN 3.115156e0
      WHEN u4_orders_mean_amount <= 72 THEN 3.423682e0
      WHEN u4_orders_mean_amount <= 77 THEN 3.757452e0
      WHEN u4_orders_mean_amount IS NOT NULL THEN 4.582956e0
      ELSE 0e0 END AS x4_orders_mean_amount_2,
    CASE
      WHEN u5_orders_last_amount <= 8 THEN 1.605936e0
      WHEN u5_orders_last_amount <= 10 THEN 1.354296e0
      WHEN u5_orders_last_amount <= 10.7e0 THEN 1.623634e0
      WHEN u5_orders_last_amount <= 11 THEN 1.04334e0
      WHEN u5_orders_last_amount <= 12 THEN 0.375938e0
      WHEN u5_orders_last_amount <= 12.8e0 THEN 0.895338e0
      WHEN u5_orders_last_amount <= 13.5e0 THEN 0.6742e0
      WHEN u5_orders_last_amount <= 14.5e0 THEN 0.019264e0
      WHEN u5_orders_last_amount <= 16 THEN 0.60979e0
      WHEN u5_orders_last_amount <= 16.5e0 THEN 0.261172e0
      WHEN u5_orders_last_amount <= 17.05e0 THEN 0.55735e0
      WHEN u5_orders_last_amount <= 17.19e0 THEN 1.050774e0
      WHEN u5_orders_last_amount <= 17.6e0 THEN -0.088066e0
      WHEN u5_orders_last_amount <= 18.2e0 THEN 0.420202e0
      WHEN u5_orders_last_amount <= 19.3e0 THEN 0.156676e0
      WHEN u5_orders_last_amount <= 20 THEN 0.045046e0
      WHEN u5_orders_last_amount <= 20.5e0 THEN 0.50638e0
      WHEN u5_orders_last_amount <= 21 THEN 0.113244e0
      WHEN u5_orders_last_amount <= 21.5e0 THEN 0.040764e0
      WHEN u5_orders_last_amount <= 22 THEN -0.283704e0
      WHEN u5_orders_last_amount <= 22.5e0 THEN 0.324496e0
      WHEN u5_orders_last_amount <= 23.1e0 THEN -0.425694e0
      WHEN u5_orders_last_amount <= 23.7e0 THEN -0.240734e0
      WHEN u5_orders_last_amount <= 24.13e0 THEN 0.093178e0
      WHEN u5_orders_last_amount <= 24.22e0 THEN 1.038564e0
      WHEN u5_orders_last_amount <= 24.8e0 THEN 0.34816e0
      WHEN u5_orders_last_amount <= 25.15e0 THEN 0.535276e0
      WHEN u5_orders_last_amount <= 25.25e0 THEN -0.012414e0
      WHEN u5_orders_last_amount <= 26.5e0 THEN -0.333414e0
      WHEN u5_orders_last_amount <= 27 THEN 0.20389e0
      WHEN u5_orders_last_amount <= 29 THEN -0.103566e0
      WHEN u5_orders_last_amount <= 29.5e0 THEN 0.04632e0
      WHEN u5_orders_last_amount <= 30 THEN -0.224764e0
      WHEN u5_orders_last_amount <= 32 THEN -0.04504e0
      WHEN u5_orders_last_amount <= 32.5e0 THEN 0.494334e0
      WHEN u5_orders_last_amount <= 33.3e0 THEN -0.453502e0
      WHEN u5_orders_last_amount <= 35.8e0 THEN 0.0497e0
      WHEN u5_orders_last_amount <= 36.5e0 THEN -0.544524e0
      WHEN u5_orders_last_amount <= 40 THEN -0.137048e0
      WHEN u5_orders_last_amount <= 41 THEN -0.035508e0
      WHEN u5_orders_last_amount <= 44 THEN -0.567082e0
      WHEN u5_orders_last_amount <= 46.5e0 THEN -0.299058e0
      WHEN u5_orders_last_amount <= 49 THEN -0.737382e0
      WHEN u5_orders_last_amount <= 50 THEN -0.237116e0
      WHEN u5_orders_last_amount <= 56 THEN -0.54172e0
      WHEN u5_orders_last_amount <= 63 THEN -0.798916e0
      WHEN u5_orders_last_amount <= 80 THEN -0.300146e0
      WHEN u5_orders_last_amount IS NOT NULL THEN -1.020322e0
      ELSE 0e0 END AS x5_orders_last_amount_2,
    CASE
      WHEN u6_orders_count_last_60_days <= 0 THEN 2.606886e0
      WHEN u6_orders_count_last_60_days <= 1 THEN 1.490254e0
      WHEN u6_orders_count_last_60_days <= 2 THEN 0.57504e0
      WHEN u6_orders_count_last_60_days <= 3 THEN -0.338132e0
      WHEN u6_orders_count_last_60_days <= 4 THEN -1.27304e0
      WHEN u6_orders_count_last_60_days <= 5 THEN -2.260606e0
      WHEN u6_orders_count_last_60_days <= 6 THEN -3.213574e0
      WHEN u6_orders_count_last_60_days IS NOT NULL THEN -4.267908e0
      ELSE 0e0 END AS x6_orders_count_last_60_days_2,
    CASE
      WHEN u7_orders_mean_amount_last_90_days <= 10 THEN 4.22223e0
      WHEN u7_orders_mean_amount_last_90_days <= 11 THEN 3.939558e0
      WHEN u7_orders_mean_amount_last_90_days <= 11.7e0 THEN 3.7834e0
      WHEN u7_orders_mean_amount_last_90_days <= 13 THEN 3.588604e0
      WHEN u7_orders_mean_amount_last_90_days <= 14 THEN 3.437788e0
      WHEN u7_orders_mean_amount_last_90_days <= 15.2e0 THEN 3.237168e0
      WHEN u7_orders_mean_amount_last_90_days <= 16.5e0 THEN 2.958552e0
      WHEN u7_orders_mean_amount_last_90_days <= 17 THEN 2.778666e0
      WHEN u7_orders_mean_amount_last_90_days <= 18.2e0 THEN 2.62101e0
      WHEN u7_orders_mean_amount_last_90_days <= 19 THEN 2.441392e0
      WHEN u7_orders_mean_amount_last_90_days <= 19.5e0 THEN 2.290718e0
      WHEN u7_orders_mean_amount_last_90_days <= 20.2e0 THEN 2.162348e0
      WHEN u7_orders_mean_amount_last_90_days <= 20.7e0 THEN 2.026106e0
      WHEN u7_orders_mean_amount_last_90_days <= 21.5e0 THEN 1.781886e0
      WHEN u7_orders_mean_amount_last_90_days <= 22 THEN 1.607346e0
      WHEN u7_orders_mean_amount_last_90_days <= 23 THEN 1.444584e0
      WHEN u7_orders_mean_amount_last_90_days <= 24 THEN 1.21436e0
      WHEN u7_orders_mean_amount_last_90_days <= 25.5e0 THEN 0.979822e0
      WHEN u7_orders_mean_amount_last_90_days <= 26.5e0 THEN 0.780138e0
      WHEN u7_orders_mean_amount_last_90_days <= 27.5e0 THEN 0.617188e0
      WHEN u7_orders_mean_amount_last_90_days <= 28.5e0 THEN 0.494946e0
      WHEN u7_orders_mean_amount_last_90_days <= 30.5e0 THEN 0.292648e0
      WHEN u7_orders_mean_amount_last_90_days <= 31.5e0 THEN 0.07003e0
      WHEN u7_orders_mean_amount_last_90_days <= 32.5e0 THEN -0.122476e0
      WHEN u7_orders_mean_amount_last_90_days <= 34 THEN -0.274628e0
      WHEN u7_orders_mean_amount_last_90_days <= 35 THEN -0.466052e0
      WHEN u7_orders_mean_amount_last_90_days <= 37 THEN -0.70766e0
      WHEN u7_orders_mean_amount_last_90_days <= 38.5e0 THEN -0.883848e0
      WHEN u7_orders_mean_amount_last_90_days <= 40 THEN -1.103156e0
      WHEN u7_orders_mean_amount_last_90_days <= 43 THEN -1.373346e0
      WHEN u7_orders_mean_amount_last_90_days <= 45 THEN -1.68633e0
      WHEN u7_orders_mean_amount_last_90_days <= 46.5e0 THEN -1.906346e0
      WHEN u7_orders_mean_amount_last_90_days <= 50 THEN -2.207562e0
      WHEN u7_orders_mean_amount_last_90_days <= 53 THEN -2.59393e0
      WHEN u7_orders_mean_amount_last_90_days <= 55 THEN -2.883234e0
      WHEN u7_orders_mean_amount_last_90_days <= 60 THEN -3.167552e0
      WHEN u7_orders_mean_amount_last_90_days <= 62 THEN -3.557596e0
      WHEN u7_orders_mean_amount_last_90_days <= 66 THEN -3.875348e0
      WHEN u7_orders_mean_amount_last_90_days <= 72 THEN -4.251262e0
      WHEN u7_orders_mean_amount_last_90_days <= 80 THEN -4.704232e0
      WHEN u7_orders_mean_amount_last_90_days IS NOT NULL THEN -5.858732e0
      ELSE 0e0 END AS x7_orders_mean_amount_last_90_days_2,
    CASE
      WHEN u8_orders_total_amount_last_60_days <= 10 THEN 0.108526e0
      WHEN u8_orders_total_amount_last_60_days <= 18 THEN 0.049682e0
      WHEN u8_orders_total_amount_last_60_days <= 30 THEN 0.021474e0
      WHEN u8_orders_total_amount_last_60_days <= 50 THEN -0.00252e0
      WHEN u8_orders_total_amount_last_60_days <= 65 THEN -0.073522e0
      WHEN u8_orders_total_amount_last_60_days <= 150 THEN -0.090556e0
      WHEN u8_orders_total_amount_last_60_days IS NOT NULL THEN 0.176416e0
      ELSE 0e0 END AS x8_orders_total_amount_last_60_days_2,
    CASE
      WHEN u3_orders_days_since_first <= 54 THEN CASE
        WHEN u4_orders_mean_amount <= 18.5e0 THEN -0.209846e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN -0.387166e0
        WHEN u4_orders_mean_amount <= 33 THEN 0.10512e0
        WHEN u4_orders_mean_amount <= 38 THEN 0.31143e0
        WHEN u4_orders_mean_amount <= 60 THEN 0.286732e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN 0.183688e0
        ELSE 0e0 END
      WHEN u3_orders_days_since_first <= 90 THEN CASE
        WHEN u4_orders_mean_amount <= 18.5e0 THEN 0.074386e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN -0.14309e0
        WHEN u4_orders_mean_amount <= 33 THEN 0.118158e0
        WHEN u4_orders_mean_amount <= 38 THEN 0.207058e0
        WHEN u4_orders_mean_amount <= 60 THEN 0.016778e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN -0.205002e0
        ELSE 0e0 END
      WHEN u3_orders_days_since_first <= 115 THEN CASE
        WHEN u4_orders_mean_amount <= 18.5e0 THEN 0.313028e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN 0.0651e0
        WHEN u4_orders_mean_amount <= 33 THEN 0.132666e0
        WHEN u4_orders_mean_amount <= 38 THEN 0.094798e0
        WHEN u4_orders_mean_amount <= 60 THEN -0.168496e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN -0.457204e0
        ELSE 0e0 END
      WHEN u3_orders_days_since_first <= 190 THEN CASE
        WHEN u4_orders_mean_amount <= 18.5e0 THEN 0.351408e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN 0.275696e0
        WHEN u4_orders_mean_amount <= 33 THEN 0.139362e0
        WHEN u4_orders_mean_amount <= 38 THEN -0.033596e0
        WHEN u4_orders_mean_amount <= 60 THEN -0.3436e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN -0.584376e0
        ELSE 0e0 END
      WHEN u3_orders_days_since_first <= 223 THEN CASE
        WHEN u4_orders_mean_amount <= 18.5e0 THEN 0.07593e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN 0.257074e0
        WHEN u4_orders_mean_amount <= 33 THEN 0.102632e0
        WHEN u4_orders_mean_amount <= 38 THEN -0.046696e0
        WHEN u4_orders_mean_amount <= 60 THEN -0.241906e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN -0.394262e0
        ELSE 0e0 END
      WHEN u3_orders_days_since_first <= 320 THEN CASE
        WHEN u4_orders_mean_amount <= 18.5e0 THEN -0.183568e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN 0.051346e0
        WHEN u4_orders_mean_amount <= 33 THEN -0.095516e0
        WHEN u4_orders_mean_amount <= 38 THEN -0.067302e0
        WHEN u4_orders_mean_amount <= 60 THEN 0.066542e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN 0.257436e0
        ELSE 0e0 END
      WHEN u3_orders_days_since_first IS NOT NULL THEN CASE
        WHEN u4_orders_mean_amount <= 18.5e0 THEN -0.21693e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN -0.131272e0
        WHEN u4_orders_mean_amount <= 33 THEN -0.36862e0
        WHEN u4_orders_mean_amount <= 38 THEN -0.276266e0
        WHEN u4_orders_mean_amount <= 60 THEN 0.281966e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN 0.844834e0
        ELSE 0e0 END
      ELSE 0e0 END AS x9_orders_days_since_first_orders_mean_a_2,
    CASE
      WHEN u1_orders_count <= 2 THEN CASE
        WHEN u4_orders_mean_amount <= 22 THEN 0.249628e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN 0.10103e0
        WHEN u4_orders_mean_amount <= 31.1e0 THEN 0.35574e0
        WHEN u4_orders_mean_amount <= 38 THEN -0.078288e0
        WHEN u4_orders_mean_amount <= 46 THEN -0.432266e0
        WHEN u4_orders_mean_amount <= 50 THEN -0.467436e0
        WHEN u4_orders_mean_amount <= 60 THEN 0.035336e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN -0.251438e0
        ELSE 0e0 END
      WHEN u1_orders_count <= 4 THEN CASE
        WHEN u4_orders_mean_amount <= 22 THEN 0.483134e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN 0.366746e0
        WHEN u4_orders_mean_amount <= 31.1e0 THEN 0.473502e0
        WHEN u4_orders_mean_amount <= 38 THEN -0.049126e0
        WHEN u4_orders_mean_amount <= 46 THEN -0.651104e0
        WHEN u4_orders_mean_amount <= 50 THEN -0.826934e0
        WHEN u4_orders_mean_amount <= 60 THEN -0.421674e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN -0.653546e0
        ELSE 0e0 END
      WHEN u1_orders_count <= 7 THEN CASE
        WHEN u4_orders_mean_amount <= 22 THEN -0.019762e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN 0.006132e0
        WHEN u4_orders_mean_amount <= 31.1e0 THEN 0.214894e0
        WHEN u4_orders_mean_amount <= 38 THEN 0.073348e0
        WHEN u4_orders_mean_amount <= 46 THEN -0.138956e0
        WHEN u4_orders_mean_amount <= 50 THEN -0.27906e0
        WHEN u4_orders_mean_amount <= 60 THEN -0.027152e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN -0.203566e0
        ELSE 0e0 END
      WHEN u1_orders_count <= 8 THEN CASE
        WHEN u4_orders_mean_amount <= 22 THEN -0.15143e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN -0.223248e0
        WHEN u4_orders_mean_amount <= 31.1e0 THEN -0.093558e0
        WHEN u4_orders_mean_amount <= 38 THEN 0.068438e0
        WHEN u4_orders_mean_amount <= 46 THEN 0.234626e0
        WHEN u4_orders_mean_amount <= 50 THEN 0.216704e0
        WHEN u4_orders_mean_amount <= 60 THEN 0.301072e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN 0.219394e0
        ELSE 0e0 END
      WHEN u1_orders_count <= 11 THEN CASE
        WHEN u4_orders_mean_amount <= 22 THEN 0.054012e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN -0.088428e0
        WHEN u4_orders_mean_amount <= 31.1e0 THEN -0.161892e0
        WHEN u4_orders_mean_amount <= 38 THEN 0.01957e0
        WHEN u4_orders_mean_amount <= 46 THEN 0.218044e0
        WHEN u4_orders_mean_amount <= 50 THEN 0.104686e0
        WHEN u4_orders_mean_amount <= 60 THEN -0.039662e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN -0.105816e0
        ELSE 0e0 END
      WHEN u1_orders_count <= 14 THEN CASE
        WHEN u4_orders_mean_amount <= 22 THEN -0.32812e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN -0.228646e0
        WHEN u4_orders_mean_amount <= 31.1e0 THEN -0.249338e0
        WHEN u4_orders_mean_amount <= 38 THEN 0.25656e0
        WHEN u4_orders_mean_amount <= 46 THEN 0.528858e0
        WHEN u4_orders_mean_amount <= 50 THEN 0.541284e0
        WHEN u4_orders_mean_amount <= 60 THEN 0.126232e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN 0.131748e0
        ELSE 0e0 END
      WHEN u1_orders_count <= 17 THEN CASE
        WHEN u4_orders_mean_amount <= 22 THEN -0.077402e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN 0.001058e0
        WHEN u4_orders_mean_amount <= 31.1e0 THEN -0.324594e0
        WHEN u4_orders_mean_amount <= 38 THEN -0.064262e0
        WHEN u4_orders_mean_amount <= 46 THEN 0.239824e0
        WHEN u4_orders_mean_amount <= 50 THEN 0.346042e0
        WHEN u4_orders_mean_amount <= 60 THEN -0.069522e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN 0.119152e0
        ELSE 0e0 END
      WHEN u1_orders_count <= 24 THEN CASE
        WHEN u4_orders_mean_amount <= 22 THEN -0.277408e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN -0.16293e0
        WHEN u4_orders_mean_amount <= 31.1e0 THEN -0.419284e0
        WHEN u4_orders_mean_amount <= 38 THEN -0.077062e0
        WHEN u4_orders_mean_amount <= 46 THEN 0.296822e0
        WHEN u4_orders_mean_amount <= 50 THEN 0.68282e0
        WHEN u4_orders_mean_amount <= 60 THEN 0.372706e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN 0.848698e0
        ELSE 0e0 END
      WHEN u1_orders_count IS NOT NULL THEN CASE
        WHEN u4_orders_mean_amount <= 22 THEN -0.241254e0
        WHEN u4_orders_mean_amount <= 29.2e0 THEN 0.010432e0
        WHEN u4_orders_mean_amount <= 31.1e0 THEN -0.265574e0
        WHEN u4_orders_mean_amount <= 38 THEN -0.116128e0
        WHEN u4_orders_mean_amount <= 46 THEN 0.120548e0
        WHEN u4_orders_mean_amount <= 50 THEN 0.449342e0
        WHEN u4_orders_mean_amount <= 60 THEN 0.071762e0
        WHEN u4_orders_mean_amount IS NOT NULL THEN 0.918684e0
        ELSE 0e0 END
      ELSE 0e0 END AS x10_orders_count_orders_mean_amount_2
  FROM sqlnb_rows
),

sqlnb_log_odds AS (  -- The log odds of true are score_2 - score_1: a base, plus the weights
  SELECT *, CAST(0e0 AS DOUBLE) AS score_1,
    (
      CAST(-3.118936774016e0 AS DOUBLE) + x1_orders_count_2 + x2_orders_days_since_last_2 + x3_orders_days_since_first_2
        + x4_orders_mean_amount_2 + x5_orders_last_amount_2 + x6_orders_count_last_60_days_2
        + x7_orders_mean_amount_last_90_days_2
    )
      + (
        x8_orders_total_amount_last_60_days_2 + x9_orders_days_since_first_orders_mean_a_2
          + x10_orders_count_orders_mean_amount_2
      ) AS score_2
  FROM sqlnb_weights
),

sqlnb_best AS (  -- The best score; NULL if every class is ruled out
  SELECT *, CASE WHEN GREATEST(score_1, score_2) > -1e+299 THEN GREATEST(score_1, score_2) END AS best
  FROM sqlnb_log_odds
),

-- Scores as odds against the best, so that EXP cannot overflow
sqlnb_odds AS (SELECT *, EXP(score_1 - best) AS odds_1, EXP(score_2 - best) AS odds_2 FROM sqlnb_best),

-- A class's probability is its share of this total
sqlnb_posterior AS (SELECT *, odds_1 + odds_2 AS total FROM sqlnb_odds),

sqlnb_margins_1 AS (  -- For the reasons: how far each input favours the class. Any 0.5 is its half of a pair
  SELECT *, x1_orders_count_2 + 0.5e0 * x10_orders_count_orders_mean_amount_2 AS margin_1_1,
    x2_orders_days_since_last_2 AS margin_1_2,
    x3_orders_days_since_first_2 + 0.5e0 * x9_orders_days_since_first_orders_mean_a_2 AS margin_1_3,
    x4_orders_mean_amount_2 + 0.5e0 * x9_orders_days_since_first_orders_mean_a_2
      + 0.5e0 * x10_orders_count_orders_mean_amount_2 AS margin_1_4,
    x5_orders_last_amount_2 AS margin_1_5, x6_orders_count_last_60_days_2 AS margin_1_6,
    x7_orders_mean_amount_last_90_days_2 AS margin_1_7,
    x8_orders_total_amount_last_60_days_2 AS margin_1_8
  FROM sqlnb_posterior
),

sqlnb_top_1 AS (  -- The most that an input adds, for reason 1
  SELECT *,
    GREATEST(margin_1_1, margin_1_2, margin_1_3, margin_1_4, margin_1_5, margin_1_6, margin_1_7, margin_1_8) AS top_1
  FROM sqlnb_margins_1
),

sqlnb_reason_1 AS (  -- Which input has it, by its number
  SELECT *,
    CASE
      WHEN top_1 <= 1e-09 THEN NULL
      WHEN margin_1_1 - top_1 >= -1e-09 THEN 1
      WHEN margin_1_2 - top_1 >= -1e-09 THEN 2
      WHEN margin_1_3 - top_1 >= -1e-09 THEN 3
      WHEN margin_1_4 - top_1 >= -1e-09 THEN 4
      WHEN margin_1_5 - top_1 >= -1e-09 THEN 5
      WHEN margin_1_6 - top_1 >= -1e-09 THEN 6
      WHEN margin_1_7 - top_1 >= -1e-09 THEN 7
      WHEN margin_1_8 - top_1 >= -1e-09 THEN 8
    END AS reason_1
  FROM sqlnb_top_1
),

sqlnb_margins_2 AS (  -- The same, without the input that the last reason took
  SELECT *, CASE WHEN reason_1 = 1 THEN 0e0 ELSE margin_1_1 END AS margin_2_1,
    CASE WHEN reason_1 = 2 THEN 0e0 ELSE margin_1_2 END AS margin_2_2,
    CASE WHEN reason_1 = 3 THEN 0e0 ELSE margin_1_3 END AS margin_2_3,
    CASE WHEN reason_1 = 4 THEN 0e0 ELSE margin_1_4 END AS margin_2_4,
    CASE WHEN reason_1 = 5 THEN 0e0 ELSE margin_1_5 END AS margin_2_5,
    CASE WHEN reason_1 = 6 THEN 0e0 ELSE margin_1_6 END AS margin_2_6,
    CASE WHEN reason_1 = 7 THEN 0e0 ELSE margin_1_7 END AS margin_2_7,
    CASE WHEN reason_1 = 8 THEN 0e0 ELSE margin_1_8 END AS margin_2_8
  FROM sqlnb_reason_1
),

sqlnb_top_2 AS (  -- The most that an input adds, for reason 2
  SELECT *,
    GREATEST(margin_2_1, margin_2_2, margin_2_3, margin_2_4, margin_2_5, margin_2_6, margin_2_7, margin_2_8) AS top_2
  FROM sqlnb_margins_2
),

sqlnb_reason_2 AS (  -- Which input has it, by its number
  SELECT *,
    CASE
      WHEN top_2 <= 1e-09 THEN NULL
      WHEN margin_2_1 - top_2 >= -1e-09 THEN 1
      WHEN margin_2_2 - top_2 >= -1e-09 THEN 2
      WHEN margin_2_3 - top_2 >= -1e-09 THEN 3
      WHEN margin_2_4 - top_2 >= -1e-09 THEN 4
      WHEN margin_2_5 - top_2 >= -1e-09 THEN 5
      WHEN margin_2_6 - top_2 >= -1e-09 THEN 6
      WHEN margin_2_7 - top_2 >= -1e-09 THEN 7
      WHEN margin_2_8 - top_2 >= -1e-09 THEN 8
    END AS reason_2
  FROM sqlnb_top_2
),

sqlnb_units AS (  -- To word the reasons: percent, whole days
  SELECT *,
    CASE WHEN u2_orders_days_since_last >= 10 THEN FLOOR(u2_orders_days_since_last) ELSE u2_orders_days_since_last END AS u2_orders_days_since_last_shown,
    CASE WHEN u3_orders_days_since_first >= 10 THEN FLOOR(u3_orders_days_since_first)
      ELSE u3_orders_days_since_first END AS u3_orders_days_since_first_shown
  FROM sqlnb_reason_2
),

sqlnb_reason_number AS (  -- The number that each reason is about
  SELECT *,
    CASE reason_1 WHEN 1 THEN u1_orders_count WHEN 2 THEN u2_orders_days_since_last_shown
      WHEN 3 THEN u3_orders_days_since_first_shown WHEN 4 THEN u4_orders_mean_amount WHEN 5 THEN u5_orders_last_amount
      WHEN 6 THEN u6_orders_count_last_60_days WHEN 7 THEN u7_orders_mean_amount_last_90_days
      WHEN 8 THEN u8_orders_total_amount_last_60_days END AS reason_1_number,
    CASE reason_2 WHEN 1 THEN u1_orders_count WHEN 2 THEN u2_orders_days_since_last_shown
      WHEN 3 THEN u3_orders_days_since_first_shown WHEN 4 THEN u4_orders_mean_amount WHEN 5 THEN u5_orders_last_amount
      WHEN 6 THEN u6_orders_count_last_60_days WHEN 7 THEN u7_orders_mean_amount_last_90_days
      WHEN 8 THEN u8_orders_total_amount_last_60_days END AS reason_2_number
  FROM sqlnb_units
),

sqlnb_reason_scale AS (  -- To round it to about three digits
  SELECT *,
    CASE
      WHEN ABS(reason_1_number) < 0.0001e0 THEN 1e12
      WHEN ABS(reason_1_number) < 0.01e0 THEN 1e5
      WHEN ABS(reason_1_number) < 0.1e0 THEN 1e4
      WHEN ABS(reason_1_number) < 1 THEN 1000e0
      WHEN ABS(reason_1_number) < 10 THEN 100e0
      WHEN ABS(reason_1_number) < 100 THEN 10e0
      WHEN ABS(reason_1_number) < 1e15 THEN 1e0
    END AS reason_1_scale,
    CASE
      WHEN ABS(reason_2_number) < 0.0001e0 THEN 1e12
      WHEN ABS(reason_2_number) < 0.01e0 THEN 1e5
      WHEN ABS(reason_2_number) < 0.1e0 THEN 1e4
      WHEN ABS(reason_2_number) < 1 THEN 1000e0
      WHEN ABS(reason_2_number) < 10 THEN 100e0
      WHEN ABS(reason_2_number) < 100 THEN 10e0
      WHEN ABS(reason_2_number) < 1e15 THEN 1e0
    END AS reason_2_scale
  FROM sqlnb_reason_number
),

sqlnb_reason_rounded AS (  -- Rounded for reading
  SELECT *,
    COALESCE(
      SIGN(reason_1_number) * FLOOR(ABS(reason_1_number) * reason_1_scale + 0.5e0) / reason_1_scale, reason_1_number
    ) AS reason_1_rounded,
    COALESCE(
      SIGN(reason_2_number) * FLOOR(ABS(reason_2_number) * reason_2_scale + 0.5e0) / reason_2_scale, reason_2_number
    ) AS reason_2_rounded
  FROM sqlnb_reason_scale
),

sqlnb_reason_texts AS (  -- Each value as text, and what was usual in training
  SELECT *,
    COALESCE(
      CASE WHEN reason_1_rounded = FLOOR(CASE WHEN ABS(reason_1_rounded) < 9e18 THEN reason_1_rounded END)
        THEN CAST(CAST(reason_1_rounded AS BIGINT) AS TEXT) ELSE CAST(reason_1_rounded AS TEXT) END COLLATE C,
      'missing'
    ) COLLATE C AS reason_1_shown,
    COALESCE(
      CASE WHEN reason_2_rounded = FLOOR(CASE WHEN ABS(reason_2_rounded) < 9e18 THEN reason_2_rounded END)
        THEN CAST(CAST(reason_2_rounded AS BIGINT) AS TEXT) ELSE CAST(reason_2_rounded AS TEXT) END COLLATE C,
      'missing'
    ) COLLATE C AS reason_2_shown,
    CASE reason_1 WHEN 1 THEN '9' WHEN 2 THEN '12' WHEN 3 THEN '173' WHEN 4 THEN '31.2' WHEN 5 THEN '28.9'
      WHEN 6 THEN '3' WHEN 7 THEN '30.4' WHEN 8 THEN '74' END AS reason_1_usual,
    CASE reason_2 WHEN 1 THEN '9' WHEN 2 THEN '12' WHEN 3 THEN '173' WHEN 4 THEN '31.2' WHEN 5 THEN '28.9'
      WHEN 6 THEN '3' WHEN 7 THEN '30.4' WHEN 8 THEN '74' END AS reason_2_usual
  FROM sqlnb_reason_rounded
),

sqlnb_list AS (  -- The log odds that the list is sorted by
  SELECT *,
    CASE
      WHEN best IS NULL THEN -1e299
      WHEN score_2 - score_1 < -1e290 THEN -1e290
      WHEN score_2 - score_1 > 1e290 THEN 1e290
      ELSE CASE WHEN ABS(score_2 - score_1) < 1e9 THEN FLOOR((score_2 - score_1) / 1e-09 + 0.5e0) * 1e-09
        ELSE score_2 - score_1 END END AS list_merit
  FROM sqlnb_reason_texts
),

sqlnb_ranks AS (  -- Each row's place in its list
  SELECT *, CAST(ROW_NUMBER() OVER (PARTITION BY list_time ORDER BY list_merit DESC, list_key_1) AS BIGINT) AS place
  FROM sqlnb_list
)

SELECT k1_customer_id AS "customer_id", k2_as_of AS "as_of", place AS "rank",
  CASE WHEN score_1 - best >= -1e-09 THEN FALSE WHEN score_2 - best >= -1e-09 THEN TRUE END AS "prediction",
  1e0 / total AS "probability", odds_1 / total AS "p_false", odds_2 / total AS "p_true",
  CASE s.reason_1 WHEN 1 THEN 'orders: count' WHEN 2 THEN 'orders: days since last'
    WHEN 3 THEN 'orders: days since first' WHEN 4 THEN 'orders: mean amount' WHEN 5 THEN 'orders: last amount'
    WHEN 6 THEN 'orders: count, last 60 days' WHEN 7 THEN 'orders: mean amount, last 90 days'
    WHEN 8 THEN 'orders: total amount, last 60 days' END || ' is ' || reason_1_shown
    || CASE WHEN reason_1_usual <> reason_1_shown THEN ', usually ' || reason_1_usual ELSE '' END AS "reason_1",
  CASE s.reason_2 WHEN 1 THEN 'orders: count' WHEN 2 THEN 'orders: days since last'
    WHEN 3 THEN 'orders: days since first' WHEN 4 THEN 'orders: mean amount' WHEN 5 THEN 'orders: last amount'
    WHEN 6 THEN 'orders: count, last 60 days' WHEN 7 THEN 'orders: mean amount, last 90 days'
    WHEN 8 THEN 'orders: total amount, last 60 days' END || ' is ' || reason_2_shown
    || CASE WHEN reason_2_usual <> reason_2_shown THEN ', usually ' || reason_2_usual ELSE '' END AS "reason_2",
  CAST(1 AS BIGINT) AS "model_version", CAST('a594b31cd1b4' AS TEXT) AS "model_id"
FROM sqlnb_ranks AS s
