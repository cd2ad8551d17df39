"""Python bindings for Thrift2, generated on import from the IDL inside HBase's own jar."""

import importlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from support.rig import rig


def hbase_idl(api="thrift2"):
    """The text of HBase's IDL for "thrift2", or for "thrift", which is Thrift1."""
    name = "hbase" if api == "thrift2" else "Hbase"
    (jar,) = Path(rig("jars")).glob("hbase-thrift-*.jar")
    with zipfile.ZipFile(jar) as archive:
        return archive.read(f"org/apache/hadoop/hbase/{api}/{name}.thrift").decode()


def compile_idl(text, generator, folder):
    source = Path(folder) / "hbase.thrift"
    source.write_text(text)
    subprocess.run(["thrift", "-nowarn", "--gen", generator, "-out", folder, source], check=True)


def _load_bindings():
    with tempfile.TemporaryDirectory() as folder:
        compile_idl(hbase_idl(), "py", folder)
        sys.path.insert(0, folder)
        try:
            return importlib.import_module("hbase.ttypes"), importlib.import_module("hbase.THBaseService")
        finally:
            sys.path.remove(folder)


ttypes, service = _load_bindings()
