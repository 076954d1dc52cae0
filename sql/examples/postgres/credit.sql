-- Credit risk in PostgreSQL: train, check on held-out loans, set a threshold and score. From the
-- root of the repository:
--   psql -f sql/examples/postgres/credit.sql
-- It ends with ROLLBACK, so it leaves nothing behind.
\set ON_ERROR_STOP on
BEGIN;
\i sql/postgres/sqlnb.sql

CREATE TABLE german_credit (
    checking_balance TEXT, months_loan_duration INTEGER, credit_history TEXT, purpose TEXT,
    amount INTEGER, savings_balance TEXT, employment_length TEXT, installment_rate INTEGER,
    personal_status TEXT, other_debtors TEXT, residence_history INTEGER, property TEXT, age INTEGER,
    installment_plan TEXT, housing TEXT, existing_credits INTEGER, "default" INTEGER,
    dependents INTEGER, telephone TEXT, foreign_worker TEXT, job TEXT
);
\copy german_credit FROM 'data/german_credit.csv' CSV HEADER
ALTER TABLE german_credit ADD loan_id SERIAL;

CREATE TABLE loans AS
SELECT loan_id, checking_balance, months_loan_duration, credit_history, purpose, amount,
       installment_rate, age, "default" = 2 AS defaulted
FROM german_credit;
CREATE VIEW history AS SELECT * FROM loans WHERE loan_id % 4 <> 0;
CREATE VIEW holdout AS SELECT * FROM loans WHERE loan_id % 4 = 0;

-- installment_rate is a code from 1 to 4, and not an amount.
CREATE TABLE risk AS SELECT * FROM nb_train(
    'history', 'defaulted', exclude => ARRAY['loan_id'], categorical => ARRAY['installment_rate']
);
SELECT level, class, n, probability FROM risk WHERE feature = 'checking_balance' AND n IS NOT NULL;

SELECT statistic, round(value::NUMERIC, 4) AS value FROM nb_evaluate('risk', 'holdout')
WHERE class IS NULL;

-- A missed default costs more than a refused loan, so flag any loan with a 30% chance.
INSERT INTO risk (kind, setting, class, value) VALUES ('setting', 'threshold', 'true', '0.3');

CALL nb_predict_into('risk', 'holdout', 'scores', keep => ARRAY['loan_id']);
SELECT prediction::TEXT AS flagged, count(*) AS loans FROM scores GROUP BY 1 ORDER BY 1;

-- A model of one or two columns can be read whole, as rules.
CREATE VIEW accounts AS SELECT checking_balance, defaulted FROM history;
CREATE TABLE account_risk AS SELECT * FROM nb_train('accounts', 'defaulted');
SELECT features, row_count, probabilities -> 'true' AS p_true
FROM nb_rules('account_risk', 'accounts');

ROLLBACK;
