"""docker/, as far as that goes without a Docker engine."""

import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from support import ROOT
from support.clusters import QUICK_JVM, Cluster
from support.ferry import BINARY, Run, wait_until
from support.rig import LOOPBACK, port_block

pytestmark = pytest.mark.once

DOCKER = ROOT / "docker"


@pytest.fixture(scope="module")
def services():
    config = subprocess.check_output(["docker-compose", "-f", DOCKER / "compose.yaml", "config"])
    return yaml.safe_load(config)["services"]


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    # Compose 1 prints a port as text, and Compose 2 as fields.
    hosts = [port["host_ip"] if isinstance(port, dict) else port.split(":")[0] for port in ports]
    assert hosts == [LOOPBACK] * 4


def test_the_linter_passes_the_dockerfiles():
    # Its slow checks would ask a registry about the base images.
    linter = [Path(sys.executable).with_name("tally"), "lint", "--slow-checks=off", "--fail-level=warning"]
    done = subprocess.run(
        [*linter, "Dockerfile", "hbase.Dockerfile"], cwd=DOCKER, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.long
def test_the_services_commands_follow_a_live_table(services, ferry, source):
    table = source.table()
    with ExitStack() as stack:
        new = Cluster(stack.enter_context(port_block()))
        rest_port = new.port + 1
        env = (
            ferry.env
            | QUICK_JVM
            | {
                "PATH": f"{DOCKER}:{ROOT}/tests/rig:{BINARY.parent}:{ferry.env['PATH']}",
                "RIG_HOME": str(source.folder),
                "BASE_PORT": str(new.zookeeper_port),
                "THRIFT_PORT": str(new.port),
                "REST_PORT": str(rest_port),
            }
        )
        config = (DOCKER / "hbferry.conf").read_text().replace("status-url=http://old:8080\n", "")
        for name, port in (("old:9090", source.port), ("new:9090", new.port), ("new:8080", rest_port)):
            config = config.replace(name, f"{LOOPBACK}:{port}")
        ferry.config_file.write_text(config)

        def start(name, *command):
            service = services[name]
            words = command or [*service.get("entrypoint", ["hbferry"]), *service["command"]]
            run = Run([w.replace(":customers", f":{table.name}") for w in words], ferry.home / name, env)
            stack.callback(run.kill)
            return run

        def is_healthy():
            return subprocess.call(services["new"]["healthcheck"]["test"][1:], env=env) == 0

        assert not is_healthy()
        hbase = start("new", "run-hbase")
        start("sample").wait()
        wait_until(lambda: "HBase is up" in hbase.stdout or hbase.exit is not None, "HBase", timeout=240)
        assert is_healthy(), hbase

        sync = start("sync")
        copy = new.table(table.name)
        wait_until(lambda: copy.exists() and len(copy.scan()) >= 20_000, "the sample")
        writer = start("writer")
        wait_until(lambda: any(c.qualifier == b"visits" and c.value == b"2" for c in copy.scan()), "a change")
        for run, statuses in ((writer, 0), (sync, (0, 143)), (hbase, 0)):
            run.signal(signal.SIGTERM).wait(statuses)
        assert not is_healthy()
