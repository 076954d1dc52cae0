-- Names and values -------------------------------------------------------------------------------

FUNCTION sqlnb_folded(name TEXT) RETURNS TEXT AS $$
    LOWER(TRIM(name))
$$;

-- The column of that name or, if only one fits, ignoring case and outer spaces.
FUNCTION sqlnb_fits(wanted TEXT, name TEXT, namesakes BIGINT) RETURNS BOOLEAN AS $$
    name = wanted OR (namesakes = 1 AND sqlnb_folded(name) = sqlnb_folded(wanted))
$$;

FUNCTION sqlnb_listing(names TEXT[]) RETURNS TEXT AS $$
    '''' || ARRAY_TO_STRING(names[1:12], ''', ''') || ''''
    || CASE WHEN names[13] IS NULL THEN '' ELSE ' and more' END
$$;

-- Families with the same result can stand for each other.
FUNCTION sqlnb_kinship(family TEXT) RETURNS TEXT AS $$
    CASE WHEN family IN ('boolean', 'integer', 'number') THEN 'number'
         WHEN family IN ('date', 'timestamp') THEN 'date'
         ELSE 'text' END
$$;

FUNCTION sqlnb_type_problem(name TEXT, family TEXT, trained TEXT) RETURNS TEXT AS $$
    'Column ''' || name || ''' has type ' || family || ', but the model was trained on type '
    || trained || '; cast it in a view, or train again.'
$$;

-- A stored level or label as this engine spells it: the model may come from another.
FUNCTION sqlnb_stored(level TEXT, trained TEXT) RETURNS TEXT AS $$
    CASE WHEN trained = 'number' THEN @stored_number(level) ELSE level END
$$;

-- The texts below are SQL, for the queries that routines write. `x` is a quoted column.

FUNCTION sqlnb_number_sql(x TEXT, family TEXT) RETURNS TEXT AS $$
    CASE WHEN family = 'boolean' THEN @@boolean_number(x)
         WHEN family IN ('date', 'timestamp') THEN '(' || @@days(x) || ')'
         ELSE 'CAST(' || x || ' AS FLOAT8)' END
$$;

FUNCTION sqlnb_finite_sql(x TEXT) RETURNS TEXT AS $$
    @@finite(x)
$$;

FUNCTION sqlnb_number_level_sql(x TEXT) RETURNS TEXT AS $$
    @@number_level(x)
$$;

FUNCTION sqlnb_text_level_sql(x TEXT) RETURNS TEXT AS $$
    @@text_level(x)
$$;

-- The column's level, spelt as it was when the column had the `trained` family.
FUNCTION sqlnb_level_sql(x TEXT, family TEXT, trained TEXT) RETURNS TEXT AS $$
    CASE WHEN family = 'boolean' AND trained <> family
         THEN sqlnb_text_level_sql('CAST(' || x || ' AS INTEGER)')
         WHEN trained = 'boolean' AND trained <> family
         THEN 'CASE WHEN ' || x || ' = 1 THEN ''true'' WHEN ' || x || ' = 0 THEN ''false'' ELSE '
              || sqlnb_number_level_sql('CAST(' || x || ' AS FLOAT8)') || ' END'
         WHEN family = 'number' THEN sqlnb_number_level_sql('CAST(' || x || ' AS FLOAT8)')
         WHEN trained = 'date' AND trained <> family
         THEN sqlnb_text_level_sql('CAST(' || x || ' AS DATE)')
         WHEN trained = 'timestamp' AND trained <> family
         THEN sqlnb_text_level_sql('CAST(' || x || ' AS TIMESTAMP)')
         ELSE sqlnb_text_level_sql(x) END
$$;

FUNCTION sqlnb_double_sql(x FLOAT8) RETURNS TEXT AS $$
    '''' || CAST(x AS TEXT) || '''::FLOAT8'
$$;
