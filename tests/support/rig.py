"""Calls tests/rig/hbase-rig, and finds ports for what it starts."""

import fcntl
import os
import random
import socket
import subprocess
from contextlib import contextmanager

from support import ROOT

SCRIPT = str(ROOT / "tests/rig/hbase-rig")
LOOPBACK = "127.0.0.1"
BLOCK = 10
# Outgoing connections take their ports from 32768 up.
BLOCK_STARTS = range(23000, 32760, BLOCK)


def rig(*args, env=None):
    command = [SCRIPT, *map(str, args)]
    done = subprocess.run(
        command, env=os.environ | (env or {}), stdout=subprocess.PIPE, text=True, check=True
    )
    return done.stdout.strip()


def _is_free(port):
    with socket.socket() as probe:
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


@contextmanager
def port_block():
    """Yields the first of BLOCK - 1 free ports. Holding the block's last port keeps other runs out."""
    for base in random.SystemRandom().sample(BLOCK_STARTS, len(BLOCK_STARTS)):
        with socket.socket() as claim:
            try:
                claim.bind((LOOPBACK, base + BLOCK - 1))
            except OSError:
                continue
            if all(map(_is_free, range(base, base + BLOCK - 1))):
                yield base
                return
    raise OSError("no block of ports is free")


def once(record, make):
    """Gives make() as text. Of all the processes that name the same record file, only the first calls it."""
    with open(record, "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (text := file.read()):
            file.write(text := str(make()))
        return text


def started_once(record, start):
    """Gives the port of a server that outlives this process, and calls start(port) if there is none yet."""

    def start_on_free_port():
        with port_block() as port:
            start(port)
        return port

    return int(once(record, start_on_free_port))


@contextmanager
def finally_rig(*args):
    """Runs the rig on leaving the block, even if this process is killed, which closes the pipe too."""
    watch = ["sh", "-c", 'read -r _; exec "$@"', "sh", SCRIPT, *map(str, args)]
    with subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True):
        yield
