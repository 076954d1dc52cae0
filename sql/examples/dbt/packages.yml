packages:
  - local: ../../dbt
