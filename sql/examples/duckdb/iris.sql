-- Fisher's irises in DuckDB. From the root of the repository:
--   duckdb < sql/examples/duckdb/iris.sql
.read sql/duckdb/sqlnb.sql

CREATE OR REPLACE TABLE iris AS FROM 'data/iris.csv';

-- A model is a table: one normal curve for each measurement and species.
CREATE OR REPLACE TABLE iris_model AS FROM nb_train('iris', 'Species');
SELECT feature, class, mean, variance FROM iris_model WHERE kind = 'gaussian';

-- A new flower, and why it gets its name.
CREATE OR REPLACE VIEW flower AS
SELECT 6.0 AS "Sepal.Length", 2.9 AS "Sepal.Width", 4.9 AS "Petal.Length", 1.6 AS "Petal.Width";
SELECT prediction, probabilities FROM nb_predict('iris_model', 'flower');
SELECT feature, value, contribution FROM nb_explain('iris_model', 'flower')
WHERE class = 'versicolor';

-- The confusion matrix and the accuracy, here on the training rows.
CREATE OR REPLACE TABLE quality AS FROM nb_evaluate('iris_model', 'iris');
PIVOT (FROM quality WHERE statistic = 'count') ON class USING SUM(value) GROUP BY prediction;
SELECT statistic, round(value, 4) AS value FROM quality WHERE class IS NULL;
