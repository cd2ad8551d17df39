"""TSV, CSV and JSON Lines as people save them."""

import csv
import gzip
import io
import json
import random
import struct
import subprocess
from pathlib import Path

import pytest

from support import ROOT
from support.cells import Kind, cell, escape, marker, now_ms, unescape
from support.pairs import assert_wrote_nothing
from support.samples import assert_cells

pytestmark = pytest.mark.once

TEXT = 'id,name,city\n7,"Li, ""Wei""",北京\n12, x ,"two\nlines"\n'
BY_HEADER = ("--header", "--family=f", "--row-key={id:03}")
PARSED = {
    ("007", "id"): "7",
    ("007", "name"): 'Li, "Wei"',
    ("007", "city"): "北京",
    ("012", "id"): "12",
    ("012", "name"): " x ",
    ("012", "city"): "two\\x0Alines",
}
FIELDS = "--fields=HBASE_ROW_KEY,f:a,f:b"


def write(ferry, name, contents):
    path = ferry.home / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


def parsed(ferry, path, *options, expect=0):
    lines = ferry.run("inspect", path, "--cells", *options, expect=expect).stdout.splitlines()
    return {(line["row"], line["qualifier"]): line["value"] for line in map(json.loads, lines)}


def values(table):
    return {(c.row.decode(), c.qualifier.decode()): c.value for c in table.scan(versions=1)}


@pytest.mark.parametrize(
    ("name", "contents", "options"),
    [
        ("plain.csv", TEXT, []),
        ("mark.CSV", "\ufeff" + TEXT, []),
        ("crlf.csv", TEXT.replace("\n", "\r\n"), []),
        ("cr.csv", TEXT.replace("\n", "\r"), []),
        ("unended.csv", TEXT[:-1], []),
        ("blanks.csv", "\n" + TEXT.replace("\n12", "\n\n,,\n \n12") + "\n\n", []),
        ("joined.csv", TEXT.replace("\n12", "\n\ufeffid,name,city\n12"), []),
        ("spaced.csv", TEXT.replace("id,name,city", "id, name, city"), []),
        ("wide.csv", TEXT.encode("utf-16"), []),
        ("big.csv", TEXT.encode("utf-16-be"), ["--encoding=UTF-16BE"]),
        ("gbk.csv.gz", gzip.compress(TEXT.encode("gbk")), ["--encoding=GBK"]),
        ("members.csv.gz", gzip.compress(TEXT[:20].encode()) + gzip.compress(TEXT[20:].encode()), []),
        ("bars.txt", TEXT.replace(",", "|").replace("Li|", "Li,"), ["--format=csv", "--separator=|"]),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value and "\r" not in value else "",
)
def test_the_way_that_a_file_is_saved_changes_nothing(ferry, name, contents, options):
    assert parsed(ferry, write(ferry, name, contents), *BY_HEADER, *options) == PARSED


@pytest.mark.parametrize(
    ("name", "contents", "options", "advice"),
    [
        ("a.csv", TEXT.replace(",", ";"), BY_HEADER, "--separator"),
        ("a.csv", "Our customers\n" + TEXT, BY_HEADER, "title"),
        ("a.csv", TEXT.replace("city", "name"), BY_HEADER, "'name' comes twice"),
        ("a.csv", TEXT.replace('lines"', "lines"), BY_HEADER, "line 3: a quote that opens here"),
        ("a.csv", TEXT.encode("utf-16-le"), BY_HEADER, "--encoding"),
        ("a.csv", TEXT, (*BY_HEADER, "--encoding=Klingon"), "iconv -l"),
        ("a.csv.gz", gzip.compress(TEXT.encode())[:-9], BY_HEADER, "gzip data is cut short"),
        ("a.csv", TEXT, (), "--fields"),
        ("a.csv", TEXT, ("--header", "--row-key={id}"), "--family"),
        ("a.csv", TEXT, ("--header", "--family=f"), "--row-key"),
        ("a.csv", TEXT, ("--header", "--family=f", "--row-key=id"), "braces"),
        ("a.csv", TEXT, ("--header", "--family=f", "--row-key={ID}"), "'ID'"),
        ("a.csv", TEXT, (*BY_HEADER, "--type=nmae=int"), "'nmae'"),
        ("a.csv", TEXT, (*BY_HEADER, "--type=id=integer"), "long"),
        ("a.csv", TEXT, ("--fields=HBASE_ROW_KEY,f:name,f:city",), "looks like a header"),
        ("a.tsv", "k,1,2\n", (FIELDS,), "every line is bad"),
        ("a.tsv", "k\t1\tx\n", ("--fields=HBASE_ROW_KEY,f:a,HBASE_CELL_VISIBILITY",), "cannot be carried"),
        ("a.tsv", "k\t1\t2\nbad\n", (FIELDS, "--strict"), "a.tsv, line 2: it has 1 field instead of 3"),
        ("a.tsv", "k\t1\t2\n", (FIELDS, "--rejects=a.tsv"), "among the files to import"),
        ("a.json", '[\n{"a":1},\n{"a":2}\n]\n', ("--family=f", "--row-key={a}"), "jq -c '.[]'"),
        ("a.jsonl", '{"a":1}\n', ("--family=f", "--row-key={a}", "--type=b=int"), "'b'"),
        ("a.dat", "k\t1\n", (), "--format"),
        ("a.csv", TEXT.replace("city", "time: UTC"), BY_HEADER, "'time: UTC' has a colon"),
        ("a.xlsx", b"PK\x03\x04\x14\0", BY_HEADER, "save the sheet as CSV"),
        ("a.tsv.zst", b"\x28\xb5\x2f\xfd\0", (FIELDS, "--format=tsv"), "zstd -dc"),
        ("a.seq.gz", gzip.compress(b"SEQ\x06", mtime=0), (), "unpack"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_an_ambiguous_file_is_explained_and_nothing_is_written(
    ferry, target, name, contents, options, advice
):
    copy = target.table()
    assert advice in ferry.run("import", write(ferry, name, contents), copy, *options, expect=2).stderr
    assert not copy.exists()


def test_a_padded_number_gives_one_key_however_it_is_spelt(ferry):
    path = write(ferry, "a.csv", "7,a\n 8 ,b\n9.0,c\n1234,d\nff,e\n-5,f\n1.5,g\n")
    found = parsed(ferry, path, "--fields=id,f:v", "--row-key=k{id:03}", expect=3)
    assert [row for row, _ in found] == ["k007", "k008", "k009", "k1234", "k0ff"]


def test_an_endless_line_is_refused(ferry):
    assert "limit of 64 MB" in ferry.run("inspect", "/dev/zero", FIELDS, expect=2).stderr


def test_empty_fields_and_special_columns(ferry):
    path = write(ferry, "a.dat", 'k::::"x"::5::k=>v::unused\n')
    options = ("--separator=::", "--fields=HBASE_ROW_KEY,f:a,g,HBASE_TS_KEY,HBASE_ATTRIBUTES_KEY,-")
    assert parsed(ferry, path, *options) == {("k", "a"): "", ("k", ""): '"x"'}
    assert parsed(ferry, path, *options, "--empty-as=$null$") == {("k", "a"): "$null$", ("k", ""): '"x"'}
    assert parsed(ferry, path, *options, "--skip-empty") == {("k", ""): '"x"'}
    assert ferry.run("inspect", path, *options).summary["files"][0]["newest"] == 5


def test_json_lines_with_a_template_and_types(ferry, target):
    copy = target.table()
    options = ("--family=info", "--row-key={movie:05}_{timeStamp}", "--type=rate=double", "--type=uid=int")
    ferry.run("import", ROOT / "tests/fixtures/text/ratings.jsonl", copy, *options, "--timestamp=9")
    rows = {
        "01193_978300760": {"movie": "1193", "rate": struct.pack(">d", 5), "timeStamp": "978300760"},
        "00661_978302109": {"movie": "661", "rate": struct.pack(">d", 3.5), "timeStamp": "978302109"}
        | {"tags": '["a", {"b":null}]', "note": 'café "x"'},
    }
    uid = {"uid": struct.pack(">i", 1)}
    assert_cells(
        copy, [cell(key, f"info:{q}", 9, v) for key, row in rows.items() for q, v in (row | uid).items()]
    )


def test_json_is_read_as_python_reads_it(ferry):
    generator = random.Random(1)
    good = (
        '{"k":"%d", "a\\"":-4.10e+2 ,"b":123456789012345678901234,"c":"\\ud83d\\ude00\\\\","d":[{}],"e":true}'
    )
    lines = []
    for number in range(3000):
        line = list(good % number)
        line[generator.randrange(12, len(line))] = generator.choice(
            ['"', ",", "\\", "0", ".", "}", " ", "", "\t"]
        )
        lines.append("".join(line))
    expected = {}
    for line in lines:
        try:
            record = json.loads(line, parse_int=str, parse_float=str)
            json.dumps(record, ensure_ascii=False).encode()
        except ValueError:
            continue
        expected[record["k"]] = {name: record[name].encode() for name in "kbc" if name in record}
    found = parsed(ferry, write(ferry, "a.jsonl", "\n".join(lines)), "--family=f", "--row-key={k}", expect=3)
    assert {row for row, _ in found} == set(expected) and len(expected) > 500
    assert all(
        unescape(found[row, name]) == value for row in expected for name, value in expected[row].items()
    )


def test_any_string_comes_back_from_pythons_json_and_csv(ferry):
    generator = random.Random(2)
    texts = [
        "".join(generator.choices('a,"\\/\b\f\n\t\x01é北😀', k=generator.randrange(6))) for _ in range(900)
    ]
    rows = [{"k": str(number), "f:a": text, "f:b": text[::-1]} for number, text in enumerate(texts)]
    table = io.StringIO("k,f:a,f:b\n")
    table.seek(0, io.SEEK_END)
    for row in rows:
        csv.writer(table, quoting=generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])).writerow(row.values())
    lines = "\n".join(json.dumps(row, ensure_ascii=generator.random() < 0.5) for row in rows)
    for name, contents, options in (("a.csv", table.getvalue(), ["--header"]), ("a.jsonl", lines, [])):
        found = parsed(ferry, write(ferry, name, contents), "--row-key={k}", *options)
        assert {place: unescape(value).decode() for place, value in found.items()} == {
            (row["k"], column): row[f"f:{column}"] for row in rows for column in "ab"
        }


def test_bad_lines_are_listed_and_the_rest_lands(ferry, target):
    lines = [
        b"k1,1,a",
        b"k2,x,b",
        b",3,c",
        b"k4,4",
        b"k5,5,e,extra",
        b'k6,6,5" disk',
        b"k7,7,\xff",
        b"k8,8,h",
    ]
    copy = target.table()
    run = ferry.run(
        "import", write(ferry, "a.csv", b"\n".join(lines)), copy, FIELDS, "--type=a=long", expect=3
    )
    rejects = [json.loads(line) for line in Path(run.summary["rejects"]).read_text().splitlines()]
    causes = ["no long", "key is empty", "2 fields", "4 fields", "quote", "UTF-8"]
    assert [(line["line"], line["text"]) for line in rejects] == [
        (n + 1, escape(lines[n])) for n in range(1, 7)
    ]
    assert all(cause in line["reason"] for cause, line in zip(causes, rejects, strict=True))
    assert run.summary["bad_lines"] == 6
    assert {row for row, _ in values(copy)} == {"k1", "k8"}
    assert values(copy)["k8", "a"] == struct.pack(">q", 8)


def test_the_last_line_wins_across_batches_and_files(ferry, target, target_proxy):
    generator, expected = random.Random(1), {}
    for name in ("in/a.tsv", "in/b.tsv.gz"):
        rows = [(f"k{generator.randrange(2000)}", f"{name} {n}".ljust(300), str(n)) for n in range(20_000)]
        text = "".join("\t".join(row) + "\n" for row in rows).encode()
        write(ferry, name, gzip.compress(text, 1) if name.endswith("gz") else text)
        expected |= {(key, q): v.encode() for key, *fields in rows for q, v in zip("ab", fields, strict=True)}
    write(ferry, "in/_SUCCESS", "")
    copy = target.table().create(splits=["k5"])
    run = ferry.run("import", "in", copy, FIELDS, "--memory=8MB")
    assert run.summary["repeated"] == 80_000 - len(expected) and "has several values for row 'k" in run.stderr
    assert values(copy) == expected and len(copy.scan(raw=True)) == len(expected)

    # Neither the same job nor one that knows nothing of it.
    for options in ([], ["--state=another"]):
        assert ferry.run("import", "in", target_proxy.url(copy), FIELDS, *options).summary["equal"] == len(
            expected
        )
    assert_wrote_nothing(target_proxy)
    ferry.run("verify", "in", copy, FIELDS)


def test_the_targets_own_data_stays_through_a_changed_file(ferry, target):
    stranger = [cell("theirs", "f:a", 5, "same"), cell("theirs", "f:own", 5, "own")]
    copy = target.table().create().put(stranger)
    path = write(ferry, "a.tsv", "theirs\tsame\tb\nedited\t1\t1\ndeleted\t1\t1\nupdated\t1\t1\n")
    assert ferry.run("import", path, copy, FIELDS, expect=3).summary["reasons"] == {"row-conflict": 2}
    copy.put([cell("edited", "f:a", now_ms(), "by an application")])
    copy.delete([marker(Kind.DELETE_FAMILY, "deleted", "f", None)])
    before = copy.scan(raw=True)
    ferry.run("import", path, copy, FIELDS, expect=3)
    assert copy.scan(raw=True) == before

    write(ferry, path, "theirs\tsame\tb\nedited\t2\t2\nupdated\t1\t2\n")
    ferry.run("import", path, copy, FIELDS, expect=3)
    assert copy.scan("theirs", "u") == stranger
    assert values(copy) == {
        ("theirs", "a"): b"same",
        ("theirs", "own"): b"own",
        ("edited", "a"): b"by an application",
        ("edited", "b"): b"2",
        ("updated", "a"): b"1",
        ("updated", "b"): b"2",
    }


def test_a_changed_file_brings_back_no_line_that_the_target_has_deleted(ferry, target):
    copy, lines = target.table().create(), "gone\t1\t1\nkept\t1\t1\n"
    ferry.run("import", write(ferry, "a.tsv", lines), copy, FIELDS)
    copy.delete([marker(Kind.DELETE_FAMILY, "gone", "f", None)])
    copy.major_compact()
    # Enough to have the ledger tidied.
    for count in (300, 301):
        more = "".join(f"{key}{number}\t2\t2\n" for number in range(count) for key in "hi")
        run = ferry.run("import", write(ferry, "a.tsv", lines + more), copy, FIELDS, expect=3)
        assert run.summary["reasons"] == {"deleted-on-target": 2}
    assert copy.scan("gone", "h") == []


def test_a_pipe_is_imported_and_a_cells_own_ttl_is_never_dropped(ferry, target):
    copy = target.table()
    options = ("--fields=HBASE_ROW_KEY,f:a,HBASE_CELL_TTL", "--timestamp", now_ms() - 60_000)
    for address, status in ((copy, 3), (target.native_url(copy), 0)):
        run = ferry.start("import", "-", address, *options, stdin=subprocess.PIPE)
        run.process.communicate(b"expired\t1\t1000\nlasting\t2\t86400000\nplain\t3\t\n")
        assert run.wait(status).summary["reasons"] == ({"cell-ttl": 2} if status else {})
    assert set(values(copy)) == {("lasting", "a"), ("plain", "a")}
    run = ferry.run("export", target.native_url(copy), "out", "--format=csv", expect=3)
    assert run.summary["reasons"] == {"cell-ttl": 1}
