// The part of HBase's Thrift1 service that hbferry calls.
//
// Its errors are Thrift2's on the wire, and share their names here. Its TScan is called Scan, since the two
// services share a namespace. thrift1_results.c and thrift1_writes.c handle the cell lists by hand.

include "hbase.thrift"

namespace c_glib H

struct TCell {
  1: binary value
  2: i64 timestamp
}

struct TColumnCell {
  1: binary columnName
  2: TCell cell
}

struct TRowResult {
  1: binary row
  2: optional map<string, TCell> columns
  3: optional list<TColumnCell> sortedColumns
}

struct Mutation {
  1: bool isDelete
  2: binary column
  3: binary value
}

struct BatchMutation {
  1: binary row
  2: list<Mutation> mutations
}

struct Scan {
  1: optional binary startRow
  2: optional binary stopRow
  3: optional i64 timestamp
  4: optional list<binary> columns
  5: optional i32 caching
  6: optional binary filterString
  7: optional i32 batchSize
  8: optional bool sortColumns
  9: optional bool reversed
  10: optional bool cacheBlocks
}

struct ColumnDescriptor {
  1: binary name
  2: i32 maxVersions
  3: string compression
  4: bool inMemory
  5: string bloomFilterType
  8: bool blockCacheEnabled
  9: i32 timeToLive
}

struct TRegionInfo {
  1: binary startKey
  2: binary endKey
  3: i64 id
  6: string serverName
  7: i32 port
}

exception AlreadyExists {
  1: string message
}

service Hbase {
  i32 scannerOpenWithScan(1: binary tableName, 2: Scan scan, 3: map<string, binary> attributes)
    throws (1: hbase.TIOError io)
  list<TRowResult> scannerGetList(1: i32 id, 2: i32 nbRows)
    throws (1: hbase.TIOError io, 2: hbase.TIllegalArgument ia)
  void scannerClose(1: i32 id) throws (1: hbase.TIOError io, 2: hbase.TIllegalArgument ia)
  list<TRowResult> getRowsWithColumnsTs(1: binary tableName, 2: list<binary> rows, 3: list<binary> columns,
                                        4: i64 timestamp) throws (1: hbase.TIOError io)
  list<TCell> getVerTs(1: binary tableName, 2: binary row, 3: binary column, 4: i64 timestamp, 5: i32 numVersions)
    throws (1: hbase.TIOError io)

  void mutateRowTs(1: binary tableName, 2: binary row, 3: list<Mutation> mutations, 4: i64 timestamp)
    throws (1: hbase.TIOError io, 2: hbase.TIllegalArgument ia)
  void mutateRowsTs(1: binary tableName, 2: list<BatchMutation> rowBatches, 3: i64 timestamp)
    throws (1: hbase.TIOError io, 2: hbase.TIllegalArgument ia)

  list<string> getTableNames() throws (1: hbase.TIOError io)
  list<TRegionInfo> getTableRegions(1: binary tableName) throws (1: hbase.TIOError io)
  bool isTableEnabled(1: binary tableName) throws (1: hbase.TIOError io)
  map<string, ColumnDescriptor> getColumnDescriptors(1: binary tableName) throws (1: hbase.TIOError io)
  void createTable(1: binary tableName, 2: list<ColumnDescriptor> columnFamilies)
    throws (1: hbase.TIOError io, 2: hbase.TIllegalArgument ia, 3: AlreadyExists exist)
}
