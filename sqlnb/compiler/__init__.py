"""Specs in, sqlglot trees out. Nothing here touches a connection."""
