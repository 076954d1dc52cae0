from functools import partial

from sqlnb.syntax import Command, Form, Template
from sqlnb.syntax.engine import (
    Ability,
    Catalog,
    DbtAdapter,
    Engine,
    Filters,
    InlineWeights,
    Lists,
    Offsets,
    Words,
    WorkTables,
    Writes,
    steps,
)
from sqlnb.syntax.reshape import unpivot_by_unnest

_sql = partial(Template, dialect="postgres")
_HAS_OFFSET = ":level ~ ':.*([-+][0-9:]+| [A-Z]{3,})$'"
# A line of a plan: a scan, a step that gathers scans, or a detail of either.
_PLAIN_SCAN = r"[ >-]*(Parallel )?((Seq|Index.*|Bitmap.*) Scan |Append$|Gather$|[\w -]+: )"
_RELATION = """
    pg_catalog.pg_class AS c
    JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace AND c.relname = CAST(:name AS NAME)
        AND COALESCE(n.nspname = :schema, PG_TABLE_IS_VISIBLE(c.oid))
"""


def _iso(time: str) -> str:
    """JSON is the one way to write a time that no DateStyle changes."""
    return f"TRANSLATE(CAST(TO_JSON({time}) AS TEXT), 'T\"', ' ')"


# EXTRACT gives the same, but by way of a NUMERIC, which takes several times as long.
_MICROSECONDS = _sql(
    "CASE WHEN PG_CATALOG.ISFINITE(:x) THEN ROUND(PG_CATALOG.DATE_PART('epoch', :x) * 1e6) END"
)
POSTGRES = Engine(
    name="PostgreSQL",
    dialect="postgres",
    # Compiling a wide query takes longer than running it.
    dbt=DbtAdapter(table={"pre_hook": "set local jit = off"}),
    least_release=(12,),
    gained_in={Ability.COMPOSED_WORDS: (13,)},
    exact=_sql(':x COLLATE "C"'),
    microseconds=_MICROSECONDS,
    epoch=_MICROSECONDS,
    # Without the colon, CET would be the abbreviation, which has no summer time.
    in_zone=_sql("TIMEZONE(':' || :zone, :x)"),
    # COALESCE turns a domain into its base type.
    is_zoned=_sql("PG_TYPEOF(COALESCE(:x, NULL)) = CAST('timestamptz' AS REGTYPE)"),
    days=Template("CAST(EXTRACT(EPOCH FROM :x) AS DOUBLE) / 86400"),
    # A session may ask for fewer digits than tell two numbers apart.
    double_text=_sql("""
        CASE WHEN CAST(CAST(:x AS TEXT) AS DOUBLE PRECISION) <> :x
             THEN LTRIM(PG_CATALOG.TO_CHAR(:x, '9.9999999999999999EEEE')) ELSE CAST(:x AS TEXT) END
    """),
    plain={
        Form.SINGLE: _sql("""
            CAST(CASE WHEN CAST(CAST(:x AS TEXT) AS REAL) = :x THEN CAST(:x AS TEXT)
                      WHEN CAST(PG_CATALOG.TO_CHAR(CAST(:x AS FLOAT8), '9.999999EEEE') AS REAL) = :x
                      THEN PG_CATALOG.TO_CHAR(CAST(:x AS FLOAT8), '9.999999EEEE')
                      ELSE PG_CATALOG.TO_CHAR(CAST(:x AS FLOAT8), '9.9999999EEEE') END AS FLOAT8)
        """),
        Form.MONEY: _sql("CAST(:x AS NUMERIC)"),
        Form.ZONED: _sql("TIMEZONE('UTC', :x)"),
        Form.PADDED: Template("RTRIM(:x)"),
        Form.BYTES: _sql("PG_CATALOG.ENCODE(:x, 'hex')"),
        Form.DURATION: _sql("EXTRACT(EPOCH FROM :x)"),
    },
    date_text=_sql(_iso(":x")),
    timestamp_text=_sql(_iso(":x")),
    casts_timestamps_alike=True,
    offsets=Offsets(
        time_level=_sql(f"""
            CASE WHEN {_HAS_OFFSET} THEN {_iso("TIMEZONE('UTC', CAST(:level AS TIMESTAMPTZ))")}
                 ELSE {_iso("CAST(:level AS TIMESTAMP)")} END
        """),
        date_level=_sql(_iso("CAST(:level AS DATE)")),
        has_offset=_sql(_HAS_OFFSET),
        with_offset=_sql(f"""
            {_iso("CAST(CAST(:level || '+00' AS TIMESTAMPTZ) AS TIMESTAMP)")}
            || PG_CATALOG.TO_CHAR(CAST(:level || '+00' AS TIMESTAMPTZ), 'OF')
        """),
    ),
    words=Words(
        # What is a letter would otherwise depend on the database's locale.
        lower=_sql('LOWER(:x COLLATE "und-x-icu")'),
        compose=_sql("NORMALIZE(:x)"),
        # These match what lies between the words.
        pattern="(^[^[:alnum:]]|[^[:alnum:]{marks}{joiners}])[^[:alnum:]]*",
        first_pattern="[^[:alnum:]{marks}]+",
        split=_sql("ARRAY[''] || ARRAY_REMOVE(REGEXP_SPLIT_TO_ARRAY(:x, :pattern), '')"),
        distinct=_sql("ARRAY(SELECT DISTINCT UNNEST(:words))"),
        each=_sql('UNNEST(:words) COLLATE "C"'),
    ),
    lists=Lists(
        doubles=_sql("CAST(:text AS FLOAT8[])"),
        brackets=("{", "}"),
        count_up_to=_sql("PG_CATALOG.WIDTH_BUCKET(:x, :list)"),
        each=_sql("UNNEST(:list)"),
    ),
    # EXP raises on underflow where other engines return zero.
    exp=Template("CASE WHEN :x < -700 THEN 0e0 ELSE EXP(:x) END"),
    unpivot=unpivot_by_unnest,
    constants=InlineWeights(
        integers=_sql("CAST(:text AS INT[])"),
        item=_sql("(:list)[:index]"),
        searches_lists=True,
        dictionary=_sql("""
            SELECT l.level AS level, CAST(l.code AS INT) AS code
            FROM JSON_ARRAY_ELEMENTS_TEXT(CAST(:text AS JSON)) WITH ORDINALITY AS l (level, code)
        """),
        digest=_sql("MD5(STRING_AGG(:x, ',' ORDER BY :x))"),
        max_lookups=1_500,  # a select list has at most 1,664 entries
    ),
    marks_materialized=True,
    # A materialized stage hides the model's statistics from the planner and rules out workers.
    marks_not_materialized=True,
    barrier=Template("SELECT 1 OFFSET 0"),
    view_filters=Filters(
        # No sorted subquery is merged into its parent, and no sort is planned for a constant.
        barrier=_sql("SELECT 1 ORDER BY CAST(0 AS INTEGER)"),
        crosses_joins=True,
        # A database's own collation is always deterministic.
        text_key=_sql(':x COLLATE "default"'),
        row_id=_sql("(src.tableoid, src.ctid)"),
        max_joins=60,  # beyond that, planning and carrying the columns cost more than unpivoting
        plain_scan=(Command("EXPLAIN (COSTS OFF) :query"), _PLAIN_SCAN),
    ),
    # Joined, they would be copied through every other join, or need a barrier that bars workers.
    joins_parameters=False,
    work_tables=WorkTables(drop_next=Command(", :table"), analyse=Command("ANALYZE :table")),
    writes=Writes(
        replace_table=steps(
            "CREATE TABLE :staging AS :query",
            "DROP TABLE IF EXISTS :table",
            "ALTER TABLE :staging RENAME TO :name",
        ),
        replace_view=steps("DROP VIEW IF EXISTS :table", "CREATE VIEW :table :security AS :query"),
        # A dependent view blocks DROP. Rows are computed first, so readers wait only for the copy.
        refill_table=steps(
            "CREATE TEMPORARY TABLE sqlnb_refill AS :query",
            "TRUNCATE :table",
            "INSERT INTO :table SELECT * FROM sqlnb_refill",
            "DROP TABLE sqlnb_refill",
        ),
        refill_view=steps("CREATE OR REPLACE VIEW :table :security AS :query"),
        # The lock queues writers and lets readers go on. Without statistics the planner would
        # expect one row for each feature, and scan all of its levels for every row scored.
        store_model=steps(
            "CREATE TABLE IF NOT EXISTS :table :columns",
            "LOCK TABLE :table IN EXCLUSIVE MODE",
            "DELETE FROM :table",
            "INSERT INTO :table :query",
            "ANALYZE :table",
        ),
        lock=Command("LOCK TABLE :table IN EXCLUSIVE MODE"),
        transaction=("BEGIN", "COMMIT"),
        is_often_pooled=True,
    ),
    catalog=Catalog(
        columns=Template("""
            SELECT n.nspname AS table_schema, c.relname AS table_name, a.attname AS column_name,
                   PG_TABLE_IS_VISIBLE(c.oid) AS is_default
            FROM pg_catalog.pg_class AS c
            JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
            JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0
            WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND HAS_TABLE_PRIVILEGE(c.oid, 'SELECT')
              AND n.nspname NOT IN ('pg_catalog', 'information_schema')
        """),
        locate=_sql(f"""
            SELECT n.nspname, c.relname, COALESCE(PG_GET_VIEWDEF(c.oid), (
                SELECT 'SELECT 1 FROM '
                       || STRING_AGG(CAST(CAST(i.inhrelid AS REGCLASS) AS TEXT), ', ')
                FROM pg_catalog.pg_inherits AS i WHERE i.inhparent = c.oid
            ))
            FROM {_RELATION}
        """),
        columns_of=_sql(f"""
            SELECT a.attname AS column_name FROM {_RELATION}
            JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid
        """),
        views=_sql("""
            SELECT v.nspname, v.relname, PG_GET_VIEWDEF(v.oid) FROM (
                SELECT DISTINCT n.nspname, v.relname, v.oid
                FROM pg_catalog.pg_class AS v
                JOIN pg_catalog.pg_namespace AS n ON n.oid = v.relnamespace
                JOIN pg_catalog.pg_rewrite AS r ON r.ev_class = v.oid
                JOIN pg_catalog.pg_depend AS d
                    ON d.objid = r.oid AND d.classid = CAST('pg_rewrite' AS REGCLASS)
                LEFT JOIN pg_catalog.pg_class AS m ON m.oid = d.refobjid AND m.oid <> v.oid
                LEFT JOIN pg_catalog.pg_proc AS f ON f.oid = d.refobjid
                WHERE v.relkind = 'v'
                  AND (m.relname IN (:name, :name || '_nb_history')
                       OR STARTS_WITH(f.proname, 'nb_'))
                  AND (:of_any_owner OR v.relowner = m.relowner
                       OR PG_GET_USERBYID(v.relowner) = CURRENT_USER)
                OFFSET 0
            ) AS v
            WHERE PG_GET_VIEWDEF(v.oid) LIKE :marker
        """),
        find_view=_sql(f"SELECT 1 FROM {_RELATION} WHERE c.relkind = 'v'"),
        # Even CREATE OR REPLACE VIEW resets security_invoker and security_barrier.
        view_security=_sql(f"""
            SELECT 'WITH (' || ARRAY_TO_STRING(c.reloptions, ', ') || ')' FROM {_RELATION}
            WHERE c.reloptions IS NOT NULL
        """),
        protections=_sql(f"""
            SELECT CASE WHEN c.relrowsecurity THEN 'row-level security' ELSE 'a security label' END
            FROM {_RELATION} WHERE c.relrowsecurity OR c.oid IN (
                SELECT l.objoid FROM pg_catalog.pg_seclabel AS l WHERE l.classoid = c.tableoid
            )
        """),
    ),
    search_path=_sql("SELECT CAST(PG_CATALOG.CURRENT_SCHEMAS(FALSE) AS TEXT)"),
    # Longer names are cut short, so two could collide.
    max_name_bytes=63,
    max_columns=1_600,
)
