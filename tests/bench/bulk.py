"""Bulk loads beside the stock ways to them."""

from functools import partial

from bench.files import TIMESTAMP, TextImports, as_files, scratch_folder, write_text
from bench.native import natively


def copy(lab):
    with scratch_folder() as folder:

        def ours(reach, source, target):
            return lab.hbferry_copy(reach(source), natively(target), "--bulk", folder)

        copies = {
            "CopyTable": lab.stock.copy,
            "snapshot, export and clone": partial(by_snapshot, lab),
            "hbferry --bulk, from Thrift2": partial(ours, lambda table: table),
            "hbferry --bulk": partial(ours, natively),
        }
        stock, snapshot, thrift, native = lab.in_turn(
            {label: partial(lab.timed_copy, run, "ycsb") for label, run in copies.items()}
        )
    lab.scores.at_least("CopyTable's time / ours", stock.seconds / native.seconds, 4, "x")
    lab.scores.at_least("the snapshot's time / ours", snapshot.seconds / native.seconds, 2, "x")
    lab.scores.at_least("CopyTable's / ours from Thrift2", stock.seconds / thrift.seconds, 2.5, "x")


def by_snapshot(lab, source, target):
    """Three commands, each with a JVM of its own, which starts faster than HBase's shell."""
    name = target.name
    lab.driver.ask("drop", target)
    taking = lab.driver.time_as_a_command("snapshot", source, name=name)
    try:
        exporting = lab.stock.export_snapshot(name, source.cluster, target.cluster)
        cloning = lab.driver.time_as_a_command("clone", target, name=name)
    finally:
        for table in (source, target):
            lab.driver.ask("forget_snapshot", table, name=name)
    lab.scores.show("ExportSnapshot alone", exporting)
    return exporting._replace(seconds=taking + exporting.seconds + cloning)


def import_export(lab):
    with scratch_folder() as folder:
        lab.stock.export(lab.standard_table("ycsb"), folder / "out")
        files = as_files(folder / "out", lab.roomy)
        imports = {
            "Import to HFiles, and load": lambda _, target: lab.stock.bulk_import(files.url, target),
            "hbferry import --bulk": lambda _, target: lab.hbferry.run(
                "import", files, natively(target), "--bulk", folder
            ),
        }
        stock, ours = lab.in_turn(
            {label: partial(lab.timed_copy, run, "ycsb") for label, run in imports.items()}
        )
    lab.scores.at_least("the stock tools' time / ours", stock.seconds / ours.seconds, 8, "x")


def import_tsv(lab):
    imports = TextImports(lab)
    with scratch_folder() as folder:
        path = folder / "ycsb.tsv"
        fields = write_text(path, **lab.shape("ycsb"))
        stock, ours = lab.in_turn(
            {
                "ImportTsv to HFiles, and load": lambda: imports.timed(
                    partial(lab.stock.bulk_import_tsv, path, fields, TIMESTAMP)
                ),
                "hbferry import --bulk": imports.by_hbferry(
                    path, "--fields", fields, "--bulk", folder, reach=natively
                ),
            }
        )
    lab.scores.at_least("the stock tools' time / ours", stock.seconds / ours.seconds, 6, "x")


SECTIONS = {"bulk:copy": copy, "bulk:import": import_export, "bulk:tsv": import_tsv}
