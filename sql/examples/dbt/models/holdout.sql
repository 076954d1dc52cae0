{{ config(materialized='view') }}

select * from {{ ref('loans') }} where loan_id > 400
