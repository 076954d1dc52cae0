-- Credit risk in DuckDB: train, check on held-out loans, set a threshold and score. From the root
-- of the repository:
--   duckdb < sql/examples/duckdb/credit.sql
.read sql/duckdb/sqlnb.sql

CREATE OR REPLACE TABLE loans AS
SELECT row_number() OVER () AS loan_id, checking_balance, months_loan_duration, credit_history,
       purpose, amount, installment_rate, age, "default" = 2 AS defaulted
FROM 'data/german_credit.csv';
CREATE OR REPLACE VIEW history AS FROM loans WHERE loan_id % 4 <> 0;
CREATE OR REPLACE VIEW holdout AS FROM loans WHERE loan_id % 4 = 0;

-- installment_rate is a code from 1 to 4, and not an amount.
CREATE OR REPLACE TABLE risk AS
FROM nb_train('history', 'defaulted', exclude := ['loan_id'], categorical := ['installment_rate']);
SELECT level, class, n, probability FROM risk WHERE feature = 'checking_balance' AND n IS NOT NULL;

SELECT statistic, round(value, 4) AS value FROM nb_evaluate('risk', 'holdout') WHERE class IS NULL;

-- A missed default costs more than a refused loan, so flag any loan with a 30% chance.
INSERT INTO risk (kind, setting, class, value) VALUES ('setting', 'threshold', 'true', '0.3');

-- The wide query is the one for big tables.
SET VARIABLE q = nb_predict_sql('risk', 'holdout', keep := ['loan_id']);
CREATE OR REPLACE TABLE scores AS FROM query(getvariable('q'));
SELECT prediction AS flagged, count(*) AS loans FROM scores GROUP BY ALL ORDER BY ALL;

-- A model of one or two columns can be read whole, as rules.
CREATE OR REPLACE VIEW accounts AS SELECT checking_balance, defaulted FROM history;
CREATE OR REPLACE TABLE account_risk AS FROM nb_train('accounts', 'defaulted');
SELECT features, row_count, probabilities['true'] AS p_true FROM nb_rules('account_risk', 'accounts');
