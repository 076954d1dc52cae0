-- Invented loans, so that the project needs no data. Long loans and renters default more often.
select
    loan_id,
    months,
    housing,
    500 + loan_id * 7919 % 9000 as amount,
    loan_id * 61 % 101 < months + case housing when 'rent' then 35 else -10 end as defaulted
from (
    select
        i as loan_id,
        6 + i * 17 % 43 as months,
        case i % 3 when 0 then 'rent' when 1 then 'own' else 'free' end as housing
    from generate_series(1, 500) as numbers (i)
) as loans
