"""Resolves statements with ZetaSQL, BigQuery's own front end, in .venv-warehouses.

Each line of input is a JSON list of statements, run on an empty dataset. Each line of output is a
JSON list of the refusals. A table has the types that ZetaSQL gave to the statement that made it.
"""

import json
import re
import sys

import wasmtime
from zetasql.api import CatalogBuilder, TableBuilder
from zetasql.core import wasm_client
from zetasql.core.local_service import ZetaSqlLocalService, local_service_pb2
from zetasql.types import (
    AnalyzeRequest,
    AnalyzerOptions,
    LanguageOptions,
    ProductMode,
    Type,
    TypeKind,
    ZetaSQLBuiltinFunctionOptions,
)


class Cached(wasmtime.Config):
    """Compiling ZetaSQL takes half a minute."""

    def __init__(self):
        super().__init__()
        self.cache = True


wasm_client.Config = Cached
LANGUAGE = LanguageOptions.maximum_features()
LANGUAGE.product_mode = ProductMode.PRODUCT_EXTERNAL
LANGUAGE.supported_statement_kinds = []  # all
LISTS = {
    "VIEWS": ["table_name", "view_definition"],
    "COLUMNS": ["table_schema", "table_name", "column_name"],
}


def resolve(sql, catalog):
    """As a protocol buffer. Making the package's own objects of a long query takes minutes."""
    options = AnalyzerOptions(language_options=LANGUAGE)
    request = AnalyzeRequest(sql_statement=sql, options=options, simple_catalog=catalog)
    node = (
        ZetaSqlLocalService.get_instance()
        .wasm_client.call_grpc_func(
            "ZetaSqlLocalService_Analyze", request.to_proto(), local_service_pb2.AnalyzeResponse
        )
        .resolved_statement
    )
    while node.DESCRIPTOR.name.startswith("Any"):
        node = getattr(node, node.WhichOneof("node"))
    return node


def field(node, name):
    return getattr(node, name) if hasattr(node, name) else field(node.parent, name)


def refusals(statements):
    tables = {name: [(c, TypeKind.TYPE_STRING) for c in each] for name, each in LISTS.items()}
    for sql in statements:
        sql = re.sub(r"(`[^`]+`\.)*INFORMATION_SCHEMA\.(\w+)", r"`\2`", sql)
        # The catalog is flat, so only a table's last name counts.
        sql = re.sub(r"(`project`\.)?`?\b(test|other)_\d+`?\.", "", sql)
        # This build lacks COLLATE, and CONCAT takes the same arguments.
        sql = sql.replace("COLLATE(", "CONCAT(")
        catalog = CatalogBuilder("dataset")
        catalog.with_builtin_functions(ZetaSQLBuiltinFunctionOptions(language_options=LANGUAGE))
        for name in filter(sql.__contains__, tables):
            table = TableBuilder(name)
            for column in tables[name]:
                table.add_column(*column)
            catalog.add_table(table.build())
        try:
            resolved = resolve(sql, catalog.build())
        except Exception as error:
            yield f"{error}\n{sql[:3000]}"
            continue
        if resolved.DESCRIPTOR.name.startswith("ResolvedCreate"):
            name = field(resolved, "name_path")[-1]
            if not ("IF NOT EXISTS" in sql and name in tables):
                columns = field(resolved, "column_definition_list")
                tables[name] = [(each.name, Type.from_proto(each.type)) for each in columns]


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(list(refusals(json.loads(line)))), flush=True)
