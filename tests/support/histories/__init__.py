"""Seeded random histories on two real clusters: a row each, many to a table.

`writers` makes up what the applications do, `passes` runs and kills hbferry, `judge` holds each row
to the merge's promises, and `trial` takes turns among them.
"""
