"""The Java client in bench/java, which loads, checks and disturbs tables without hbferry's help."""

import copy
import json
import os
import subprocess
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from bench.measure import BenchError
from support.rig import rig

SOURCES = Path(__file__).parent / "java"


class Driver:
    def __init__(self, cluster, folder):
        classes = folder / "classes"
        compiler = ["javac", "-proc:none", "-cp", f"{rig('jars')}/*", "-d", classes]
        subprocess.run([*compiler, *SOURCES.glob("*.java")], check=True)
        self._log = folder / "driver.log"
        self._launch = partial(
            subprocess.Popen,
            cluster.java_command("Driver"),
            env=os.environ | {"RIG_CLASSPATH": str(classes)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._start()

    def _start(self):
        with self._log.open("ab") as log:
            self._process = self._launch(stderr=log)

    def time_as_a_command(self, verb, table, **fields):
        """The seconds that a JVM of its own takes over it."""
        began = time.monotonic()
        with closing(copy.copy(self)) as fresh:
            fresh._start()
            fresh.ask(verb, table, **fields)
            return time.monotonic() - began

    def ask(self, verb, table=None, **fields):
        return self.ask_of_each(verb, [table], **fields)[0]

    def ask_of_each(self, verb, tables, **fields):
        requests = [
            {"verb": verb, **fields, **({"cluster": t.cluster.zookeeper_port, "table": t.name} if t else {})}
            for t in tables
        ]
        if self._process.poll() is None:
            print(json.dumps(requests), file=self._process.stdin, flush=True)
            if answer := self._process.stdout.readline():
                return json.loads(answer)
        self._process.wait()
        raise BenchError(f"the Java driver failed:\n{self._log.read_text()[-3000:]}")

    def close(self):
        self._process.kill()
        self._process.communicate()
