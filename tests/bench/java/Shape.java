import java.nio.ByteBuffer;
import java.util.SplittableRandom;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.util.Bytes;

/** The contents of a benchmark table, as a function of the row number. */
final class Shape {
  static final byte[] FAMILY = Bytes.toBytes("f");

  int rows;
  int columns;
  int valueBytes;
  /** No loaded cell is newer than this. */
  long loadedAt;
  /** All cells have that timestamp, as after an import; otherwise each row has its own. */
  boolean oneStamp;

  /** Keys are spread evenly over all 16-byte strings, and ascend with the row number. */
  byte[] key(int row) {
    SplittableRandom random = new SplittableRandom(row);
    long stride = Long.divideUnsigned(-1L, rows);
    long head = row * stride + Long.remainderUnsigned(random.nextLong(), stride);
    return ByteBuffer.allocate(16).putLong(head).putLong(random.nextLong()).array();
  }

  static byte[] randomKey(SplittableRandom random) {
    byte[] key = new byte[16];
    random.nextBytes(key);
    return key;
  }

  /** In HBase's order for up to ten columns. */
  static byte[] qualifier(int column) {
    return new byte[] {'c', (byte) ('0' + column)};
  }

  /** New values for every column of a row, to be stamped by the server. */
  Put rewrite(byte[] key, SplittableRandom random) {
    Put put = new Put(key);
    for (int column = 0; column < columns; column++) {
      byte[] value = new byte[valueBytes];
      random.nextBytes(value);
      put.addColumn(FAMILY, qualifier(column), value);
    }
    return put;
  }
}
