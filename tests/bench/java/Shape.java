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
  int versions = 1;
  /** Of a start that all keys share. */
  int prefixBytes;
  /** No loaded cell is newer than this. */
  long loadedAt;
  /** All cells have that timestamp, as after an import; otherwise each row has its own. */
  boolean oneStamp;

  /** Keys are spread evenly over all 16-byte strings, and ascend with the row number. */
  byte[] key(int row) {
    SplittableRandom random = new SplittableRandom(row);
    long stride = Long.divideUnsigned(-1L, rows);
    long head = row * stride + Long.remainderUnsigned(random.nextLong(), stride);
    return prefixed(ByteBuffer.allocate(16).putLong(head).putLong(random.nextLong()).array());
  }

  byte[] prefixed(byte[] key) {
    return Bytes.add(Bytes.toBytes("/".repeat(prefixBytes)), key);
  }

  static byte[] randomKey(SplittableRandom random) {
    byte[] key = new byte[16];
    random.nextBytes(key);
    return key;
  }

  /** All are of one length, which puts them in HBase's order. */
  byte[] qualifier(int column) {
    String digits = Integer.toString(column);
    int padding = Integer.toString(columns - 1).length() - digits.length();
    return Bytes.toBytes("c" + "0".repeat(padding) + digits);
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
