import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** A user of the target: one small put every 20 ms, each timed from when it was due. */
final class Application {
  static final byte[] QUALIFIER = Bytes.toBytes("application");
  private static final long PERIOD_NS = 20_000_000;

  private final FutureTask<List<Double>> latencies;
  private volatile long stoppedAt = Long.MAX_VALUE;

  Application(Request request) {
    latencies = new FutureTask<>(() -> write(request));
    new Thread(latencies).start();
  }

  /** Finishes the puts that are already due, and gives every latency in seconds. */
  List<Double> stop() throws Exception {
    stoppedAt = System.nanoTime();
    return latencies.get();
  }

  private List<Double> write(Request request) throws Exception {
    List<Double> seconds = new ArrayList<>();
    SplittableRandom random = new SplittableRandom();
    try (Table table = request.connection().getTable(request.tableName())) {
      request.connection().getRegionLocator(request.tableName()).getAllRegionLocations();
      for (long due = System.nanoTime(); due < stoppedAt; due += PERIOD_NS) {
        TimeUnit.NANOSECONDS.sleep(due - System.nanoTime());
        Put put = new Put(Shape.randomKey(random));
        table.put(put.addColumn(Shape.FAMILY, QUALIFIER, Bytes.toBytes(due)));
        seconds.add((System.nanoTime() - due) / 1e9);
      }
    }
    return seconds;
  }
}
