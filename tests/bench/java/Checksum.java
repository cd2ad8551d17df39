import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.SplittableRandom;
import java.util.zip.CRC32C;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;

/** A digest of every version in a table, read by HBase's own client. */
final class Checksum {
  long cells;
  long digest;
  /** Counted apart, as only the target has them. */
  long applicationCells;

  static Checksum of(Request request) throws Exception {
    Checksum total = new Checksum();
    for (Checksum part : Tables.inEveryRegion(request, region -> ofRegion(request, region))) {
      total.cells += part.cells;
      total.digest += part.digest;
      total.applicationCells += part.applicationCells;
    }
    return total;
  }

  private static Checksum ofRegion(Request request, RegionInfo region) throws IOException {
    Scan scan =
        new Scan()
            .withStartRow(region.getStartKey())
            .withStopRow(region.getEndKey())
            .readAllVersions()
            .setCacheBlocks(false);
    Checksum sum = new Checksum();
    try (Table table = request.connection().getTable(request.tableName());
        ResultScanner rows = table.getScanner(scan)) {
      for (Result row : rows) {
        for (Cell cell : row.rawCells()) {
          sum.add(cell);
        }
      }
    }
    return sum;
  }

  private void add(Cell cell) {
    if (CellUtil.matchingQualifier(cell, Application.QUALIFIER)) {
      applicationCells++;
      return;
    }
    CRC32C crc = new CRC32C();
    crc.update(
        ByteBuffer.allocate(20)
            .putLong(cell.getTimestamp())
            .putInt(cell.getRowLength())
            .putInt(cell.getFamilyLength())
            .putInt(cell.getQualifierLength())
            .array());
    crc.update(cell.getRowArray(), cell.getRowOffset(), cell.getRowLength());
    crc.update(cell.getFamilyArray(), cell.getFamilyOffset(), cell.getFamilyLength());
    crc.update(cell.getQualifierArray(), cell.getQualifierOffset(), cell.getQualifierLength());
    crc.update(cell.getValueArray(), cell.getValueOffset(), cell.getValueLength());
    cells++;
    // A CRC is linear; mixing it keeps two errors from cancelling in the sum.
    digest += new SplittableRandom(crc.getValue()).nextLong();
  }
}
