"""Measures hbferry beside HBase's own tools, on the same servers in one run."""
