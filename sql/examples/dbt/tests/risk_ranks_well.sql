-- A dbt test fails if it returns a row.
select * from {{ ref('quality') }}
where statistic = 'auc' and class is null and coalesce(value, 0) < 0.7
