"""Our IDL agrees with HBase's on the wire, and gen-c is what it generates."""

import json
import re
import shutil
import subprocess

import pytest

from support import ROOT
from support.idl import compile_idl, hbase_idl

pytestmark = [pytest.mark.once, pytest.mark.unsanitized]


OURS = ROOT / "src/backend/thrift"
SERVICES = {"thrift2": "THBaseService", "thrift": "Hbase"}
# Our two IDLs share a namespace, so some of Thrift1's types go by other names here.
THRIFT1_NAMES = {
    "Scan": "TScan",
    "TColumnCell": "TColumn",
    "TIOError": "IOError",
    "TIllegalArgument": "IllegalArgument",
}


def by_name(items):
    return {item["name"]: item for item in items}


def our_thrift1_idl():
    """Under HBase's names, with the exceptions that it includes."""
    text = (OURS / "hbase1.thrift").read_text()
    exceptions = re.findall(r"^exception .*?^}", (OURS / "hbase.thrift").read_text(), re.M | re.S)
    text = text.replace('include "hbase.thrift"', "").replace("hbase.T", "T")
    text = text.replace("namespace c_glib H", "\n".join(exceptions))
    return re.sub(r"\w+", lambda word: THRIFT1_NAMES.get(word[0], word[0]), text)


@pytest.fixture(scope="module", params=SERVICES)
def api(request):
    return request.param


@pytest.fixture(scope="module")
def idls(api, tmp_path_factory):
    """Ours and HBase's, as the Thrift compiler describes them."""

    def describe(text):
        folder = tmp_path_factory.mktemp("idl")
        compile_idl(text, "json", folder)
        return json.loads((folder / "hbase.json").read_text())

    ours = (OURS / "hbase.thrift").read_text() if api == "thrift2" else our_thrift1_idl()
    return describe(ours), describe(hbase_idl(api))


def wire_type(holder, role=""):
    """A type without the one difference that the wire does not show: text against bytes."""
    id_key, detail_key = (f"{role}TypeId", f"{role}Type") if role else ("typeId", "type")
    detail = holder.get(detail_key, {})
    inner = [wire_type(detail, part) for part in ("elem", "key", "value") if f"{part}TypeId" in detail]
    return holder[id_key].replace("binary", "string"), detail.get("class"), inner


def assert_fields_agree(ours, theirs, owner):
    theirs = by_name(theirs)
    for field in ours:
        other = theirs[field["name"]]
        assert (field["key"], wire_type(field)) == (other["key"], wire_type(other)), (owner, field["name"])


def required(fields):
    return {field["name"] for field in fields if field["required"] == "required"}


def test_struct_fields_have_hbases_ids_and_types(idls):
    ours, theirs = (by_name(idl["structs"]) for idl in idls)
    assert "TScan" in ours
    for name, struct in ours.items():
        assert_fields_agree(struct["fields"], theirs[name]["fields"], name)
        assert required(struct["fields"]) <= required(theirs[name]["fields"]), name


def test_methods_have_hbases_arguments_results_and_errors(api, idls):
    ours, theirs = (by_name(by_name(idl["services"])[SERVICES[api]]["functions"]) for idl in idls)
    assert {"putMultiple", "mutateRowsTs"} & ours.keys()
    for name, method in ours.items():
        other = theirs[name]
        assert wire_type(method, "return") == wire_type(other, "return"), name
        assert_fields_agree(method["arguments"], other["arguments"], name)
        assert required(other["arguments"]) <= by_name(method["arguments"]).keys(), name
        assert_fields_agree(other["exceptions"], method["exceptions"], name)


@pytest.mark.parametrize("api", ["thrift2"], indirect=True)
def test_enums_have_hbases_values(idls):
    ours, theirs = (by_name(idl["enums"]) for idl in idls)
    assert "TDeleteType" in ours
    for name, enum in ours.items():
        values = {member["name"]: member["value"] for member in theirs[name]["members"]}
        for member in enum["members"]:
            assert member["value"] == values[member["name"]], (name, member["name"])


def test_no_map_has_the_binary_keys_that_c_glib_loses(idls):
    assert '"keyTypeId": "binary"' in json.dumps(idls[1])
    assert '"keyTypeId": "binary"' not in json.dumps(idls[0])


def test_gen_c_is_up_to_date(tmp_path):
    for folder in ("conf", "src", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / "gen-c").mkdir()
    subprocess.run(["make", "-s", "gen"], cwd=tmp_path, check=True)
    fresh, kept = (
        {f.name: f.read_text() for f in (root / "gen-c").glob("*.[ch]")} for root in (tmp_path, ROOT)
    )

    assert fresh and fresh.keys() == kept.keys()
    compiler = re.compile(r"Thrift Compiler \(.*\)")
    # Another release of the compiler words its code differently, but must name the same things on the wire.
    wire = re.compile(r'write_\w+_begin \(protocol, ".*|^ +H_\w+ = \d+', re.MULTILINE)
    for name, text in fresh.items():
        same_compiler = compiler.findall(text) == compiler.findall(kept[name])
        current = text == kept[name] if same_compiler else wire.findall(text) == wire.findall(kept[name])
        assert current, f"gen-c/{name} is stale; run make gen"
