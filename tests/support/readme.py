"""The README's question, on the sample shop's files or on tables of their names."""

import sqlnb
from sqlnb import Related
from tests.support.harness import ROOT

SHOP = ("orders", "order_lines", "products")


def readme_question(name=str):
    spans = {"horizon": "60 days", "active": "90 days", "every": "7 days", "start": "2023-04-10"}
    question = sqlnb.Question(name("orders"), "customer_id", "ordered_at", "count(*) = 0", **spans)
    products = Related(name("products"), on="product_id", exclude=["name"])
    lines = Related(name("order_lines"), on="order_id", related=[products])
    return {
        "source": question,
        "related": [Related(name("orders"), time="ordered_at", related=[lines])],
    }


def file_of(table):
    return str(ROOT / "data" / f"{table}.csv")
