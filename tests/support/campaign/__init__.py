"""Following jobs under seeded faults of every kind.

`applications` writes to both tables and checks them against its own log, `migration` keeps a job running,
and `faults` harms the cluster that two such jobs share. `bulk` adapts the last two to `copy --bulk`.
"""
