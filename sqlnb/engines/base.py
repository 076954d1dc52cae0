"""What differs between engines and sqlglot cannot translate."""

from dataclasses import dataclass

from sqlnb.template import Command, Template


@dataclass(frozen=True, kw_only=True)
class Engine:
    """The compiler reads these fields, and never asks which dialect it has."""

    name: str
    dialect: str

    # Values
    text: Template = Template("CAST(:x AS TEXT)")
    # :x, a string, made to compare and sort by code point.
    exact: Template = Template(":x")
    # :x, a double, as text that reads back as the same double.
    double_text: Template = Template("CAST(:x AS TEXT)")
    # :x, a date or timestamp, as days since 1970.
    days: Template

    # Arithmetic. A constant column must get its own value as mean and exactly 0 as variance;
    # a long running sum drifts too far for that.
    mean: Template = Template("CASE WHEN MIN(:x) = MAX(:x) THEN MIN(:x) ELSE AVG(:x) END")
    # None: there is no stable one-pass variance, so training takes two passes.
    variance: Template | None = Template(
        "CASE WHEN MIN(:x) = MAX(:x) THEN 0e0 ELSE VAR_POP(:x) END"
    )
    exp: Template = Template("EXP(:x)")
    greatest: str = "GREATEST"
    count_distinct_in_sample: Template = Template("COUNT(DISTINCT :x)")
    # The double 0 if :ok, a condition on aggregates; otherwise an error that shows :message.
    require: Template

    # Query shapes
    # :items as rows, in step with other such columns. None: a join to row numbers does it.
    unnest: Template | None = None
    row_number: Template = Template("ROW_NUMBER() OVER ()")
    # Past these sizes a model is scored in the long shape.
    max_joins: int = 30
    max_parameters: int = 1_500
    # Small columns are counted in one GROUP BY while it has about this many groups at most.
    max_groups: int = 8_000

    # Writing. The steps of each run in one transaction.
    create_work_table: tuple[Command, ...] = (Command("CREATE TEMPORARY TABLE :table AS :query"),)
    drop_work_table: Command = Command("DROP TABLE IF EXISTS :table")
    create_table: tuple[Command, ...] = (Command("CREATE TABLE :table AS :query"),)
    replace_table: tuple[Command, ...] = (Command("CREATE OR REPLACE TABLE :table AS :query"),)
    replace_view: tuple[Command, ...] = (Command("CREATE OR REPLACE VIEW :table AS :query"),)
    store_model: tuple[Command, ...] = (Command("CREATE OR REPLACE TABLE :table AS :query"),)

    # The catalog
    # A row for each column of each table and view: table_schema, table_name, column_name, and
    # is_default if the schema need not be named.
    catalog: Template
    # A row if :name is a view in :schema, which is NULL for the default.
    find_view: Template

    # Limits
    reads_files: bool = False
    max_name_bytes: int | None = None
