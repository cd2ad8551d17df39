"""A link with a round trip of 30 ms and no limit on its width, between a tool and some ports."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest import mock

from support.rig import LOOPBACK

RELAY = "127.0.0.2"
ONE_WAY_SECONDS = 0.015
BUFFER_BYTES = 4 << 20


async def _carry(reader, writer):
    on_the_way = asyncio.Queue()

    async def deliver():
        with suppress(OSError):
            while True:
                due, data = await on_the_way.get()
                await asyncio.sleep(due - time.monotonic())
                if not data:
                    break
                writer.write(data)
        writer.close()

    delivery = asyncio.create_task(deliver())
    with suppress(OSError):
        while data := await reader.read(BUFFER_BYTES):
            on_the_way.put_nowait((time.monotonic() + ONE_WAY_SECONDS, data))
    on_the_way.put_nowait((time.monotonic() + ONE_WAY_SECONDS, b""))
    await delivery


async def _relay(port, from_client, to_client):
    await asyncio.sleep(2 * ONE_WAY_SECONDS)  # TCP's handshake
    from_server, to_server = await asyncio.open_connection(LOOPBACK, port, limit=BUFFER_BYTES)
    await asyncio.gather(_carry(from_client, to_server), _carry(from_server, to_client))


async def _serve(ports):
    for port in ports:
        await asyncio.start_server(partial(_relay, port), RELAY, port, limit=BUFFER_BYTES)
    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)  # An orderly end would complain of each connection that is still open.


@contextmanager
def far_away(ports):
    """Processes that start within the block reach these ports over the link."""
    ports = [str(port) for port in ports]
    relay = [sys.executable, "-m", __name__, *ports]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(relay, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running,
    ):
        library = f"{folder}/far.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("far.c")], check=True
        )
        running.stdout.readline()
        with mock.patch.dict(os.environ, LD_PRELOAD=library, FAR_PORTS=f",{','.join(ports)},"):
            yield


if __name__ == "__main__":
    asyncio.run(_serve(map(int, sys.argv[1:])))
