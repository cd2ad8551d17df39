"""A Thrift2 client that shares no code with hbferry."""

from itertools import groupby

from thrift.protocol.TBinaryProtocol import TBinaryProtocolAccelerated
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport

from support.cells import Cell, Kind, as_bytes
from support.idl import service, ttypes
from support.rig import LOOPBACK

ALL_VERSIONS = 2**31 - 1
END_OF_TIME = 2**63 - 1
PUT_BYTES = 4 << 20
DEFAULT_FAMILIES = {"f": {"VERSIONS": 3}}
DELETE_TYPES = {
    Kind.DELETE_VERSION: ttypes.TDeleteType.DELETE_COLUMN,
    Kind.DELETE_COLUMN: ttypes.TDeleteType.DELETE_COLUMNS,
    Kind.DELETE_FAMILY: ttypes.TDeleteType.DELETE_FAMILY,
    Kind.DELETE_FAMILY_VERSION: ttypes.TDeleteType.DELETE_FAMILY_VERSION,
}


def binary_protocol(transport):
    return TBinaryProtocolAccelerated(TBufferedTransport(transport, 1 << 16), fallback=False)


class Connection:
    """The generated client, on a new connection to an unframed binary gateway.

    A class, because Thrift's exceptions are immutable and cannot pass through a generator's context manager.
    """

    def __init__(self, port):
        self._transport = TSocket(LOOPBACK, port)

    def __enter__(self):
        self._transport.setTimeout(120_000)
        self._transport.open()
        return service.Client(binary_protocol(self._transport))

    def __exit__(self, *_):
        self._transport.close()


def _encode_settings(settings):
    return {as_bytes(key): as_bytes(str(value)) for key, value in settings.items()}


def _decode_settings(settings):
    return {key.decode(): value.decode() for key, value in (settings or {}).items()}


def _batches(cells):
    batch, size = [], 0
    for each in cells:
        batch.append(each)
        size += len(each.row) + len(each.qualifier) + len(each.value) + 1000
        if size >= PUT_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _as_put(row, cells):
    return ttypes.TPut(row, [ttypes.TColumnValue(c.family, c.qualifier, c.value, c.timestamp) for c in cells])


def _as_delete(marker):
    whole_family = marker.kind in (Kind.DELETE_FAMILY, Kind.DELETE_FAMILY_VERSION)
    column = ttypes.TColumn(marker.family, None if whole_family else marker.qualifier, marker.timestamp)
    return ttypes.TDelete(marker.row, [column], deleteType=DELETE_TYPES[marker.kind])


class Table:
    """A table that may not exist yet. Each call has its own connection, so threads may share one."""

    def __init__(self, cluster, name):
        self.cluster = cluster
        self.name = name
        self.url = cluster.url(name)
        namespace, _, qualifier = name.rpartition(":")
        self.namespace = namespace or "default"
        self.thrift_name = ttypes.TTableName(self.namespace.encode(), qualifier.encode())

    def call(self, method, *args):
        with Connection(self.cluster.port) as client:
            return getattr(client, method)(*args)

    def create(self, families=None, splits=(), attributes=None):
        """`families` maps names to settings, as in DEFAULT_FAMILIES."""
        columns = [
            ttypes.TColumnFamilyDescriptor(
                as_bytes(name),
                _encode_settings(settings),
                {key: str(value) for key, value in settings.items() if key.startswith("RowPrefix")} or None,
            )
            for name, settings in (families or DEFAULT_FAMILIES).items()
        ]
        if self.namespace != "default" and self.namespace not in self.call("listNamespaces"):
            self.call("createNamespace", ttypes.TNamespaceDescriptor(self.namespace))
        descriptor = ttypes.TTableDescriptor(self.thrift_name, columns, _encode_settings(attributes or {}))
        self.call("createTable", descriptor, [as_bytes(key) for key in splits] or None)
        return self

    def drop(self):
        self.call("disableTable", self.thrift_name)
        self.call("deleteTable", self.thrift_name)

    def exists(self):
        return self.call("tableExists", self.thrift_name)

    def descriptor(self):
        return self.call("getTableDescriptor", self.thrift_name)

    def families(self):
        return {f.name.decode(): _decode_settings(f.attributes) for f in self.descriptor().columns}

    def attributes(self):
        return _decode_settings(self.descriptor().attributes)

    def splits(self):
        regions = self.call("getAllRegionLocations", self.name.encode())
        return sorted(filter(None, (region.regionInfo.startKey for region in regions)))

    def put(self, cells):
        for batch in _batches(cells):
            if any(each.kind != Kind.PUT for each in batch):
                raise ValueError("a marker sent as a put would become a live cell")
            puts = [_as_put(row, group) for row, group in groupby(batch, key=lambda c: c.row)]
            self.call("putMultiple", self.name.encode(), puts)
        return self

    def delete(self, markers):
        """Writes markers of any of the four kinds; see cells.marker."""
        for batch in _batches(markers):
            self.call("deleteMultiple", self.name.encode(), [_as_delete(each) for each in batch])
        return self

    def stream(
        self,
        start=None,
        stop=None,
        *,
        raw=False,
        versions=ALL_VERSIONS,
        since=0,
        until=END_OF_TIME,
        filter=None,
    ):
        """Yields cells in HBase's order; `raw` adds markers and the cells that they hide."""
        scan = ttypes.TScan(
            startRow=as_bytes(start),
            stopRow=as_bytes(stop),
            maxVersions=versions,
            timeRange=ttypes.TTimeRange(since, until),
            batchSize=None if filter else 100,
            filterString=as_bytes(filter),
            attributes={b"_raw_": b"\x01"} if raw else None,
        )
        with Connection(self.cluster.port) as client:
            scanner = client.openScanner(self.name.encode(), scan)
            while results := client.getScannerRows(scanner, 100):
                for result in results:
                    for c in result.columnValues:
                        kind = Kind(c.type or Kind.PUT)
                        yield Cell(result.row, c.family, c.qualifier, c.timestamp, c.value, kind)
            client.closeScanner(scanner)

    def scan(self, *args, **options):
        return list(self.stream(*args, **options))

    def flush(self):
        self.cluster.admin("flush", self.name)

    def major_compact(self):
        """Flushes, compacts and waits; markers are gone afterwards."""
        self.cluster.admin("compact", self.name)

    def split(self, row):
        self.cluster.admin("split", self.name, as_bytes(row))

    def merge(self, split_point):
        self.cluster.admin("merge", self.name, as_bytes(split_point))

    def move(self, row):
        """Moves the row's region to another server, or closes and opens it where there is none."""
        self.cluster.admin("move", self.name, as_bytes(row))
