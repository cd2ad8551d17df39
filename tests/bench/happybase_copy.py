"""The usual home-made copy over Thrift1: a process for each region, and new timestamps for all cells.

usage: happybase_copy.py HOST SOURCE_PORT SOURCE_TABLE TARGET_PORT TARGET_TABLE
"""

import sys
from multiprocessing import Pool

import happybase

PROCESSES = 4
ROWS_A_SCAN = 1000
CELLS_A_BATCH = 20_000


def open_table(port, name):
    return happybase.Connection(sys.argv[1], int(port)).table(name)


def copy_region(region):
    source, target = open_table(*sys.argv[2:4]), open_table(*sys.argv[4:6])
    with target.batch(batch_size=CELLS_A_BATCH) as batch:
        for key, columns in source.scan(region["start_key"], region["end_key"], batch_size=ROWS_A_SCAN):
            batch.put(key, columns)


if __name__ == "__main__":
    with Pool(PROCESSES) as pool:
        pool.map(copy_region, open_table(*sys.argv[2:4]).regions(), chunksize=1)
