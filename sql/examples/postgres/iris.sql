-- Fisher's irises in PostgreSQL. From the root of the repository:
--   psql -f sql/examples/postgres/iris.sql
-- It ends with ROLLBACK, so it leaves nothing behind.
\set ON_ERROR_STOP on
BEGIN;
\i sql/postgres/sqlnb.sql

CREATE TABLE iris (
    sepal_length FLOAT8, sepal_width FLOAT8, petal_length FLOAT8, petal_width FLOAT8, species TEXT
);
\copy iris FROM 'data/iris.csv' CSV HEADER

-- A model is a table: one normal curve for each measurement and species.
CREATE TABLE iris_model AS SELECT * FROM nb_train('iris', 'species');
SELECT feature, class, mean, variance FROM iris_model WHERE kind = 'gaussian';

-- A new flower, and why it gets its name.
CREATE VIEW flower AS
SELECT 6.0 AS sepal_length, 2.9 AS sepal_width, 4.9 AS petal_length, 1.6 AS petal_width;
SELECT prediction, probabilities FROM nb_predict('iris_model', 'flower');
SELECT feature, value, contribution FROM nb_explain('iris_model', 'flower')
WHERE class = 'versicolor';

-- The confusion matrix and the accuracy, here on the training rows.
CREATE TABLE quality AS SELECT * FROM nb_evaluate('iris_model', 'iris');
SELECT prediction, class, value FROM quality WHERE statistic = 'count' \crosstabview
SELECT statistic, round(value::NUMERIC, 4) AS value FROM quality WHERE class IS NULL;

ROLLBACK;
