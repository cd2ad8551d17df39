import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.FutureTask;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;

/** Writes to the source at a steady rate, and times a sample of the writes until the target shows them. */
final class LagProbe {
  private static final long TICK_MS = 40;
  private static final long GIVE_UP_MS = 120_000;
  /** Keeps the probe's own reads small when the follower falls far behind. */
  private static final int MOST_POLLED = 100;

  static final class Result {
    double rowsPerSecond;
    /** Seconds for each sampled write, in the order of writing. */
    final List<Double> lags = new ArrayList<>();
  }

  private static final class Sample {
    byte[] key;
    long writtenAt;
    long seenAt;
  }

  private final Request request;
  private final List<Sample> samples = new ArrayList<>();
  private final Queue<Sample> unseen = new ConcurrentLinkedQueue<>();

  LagProbe(Request request) {
    this.request = request;
  }

  Result run() throws Exception {
    FutureTask<Double> writer = new FutureTask<>(this::write);
    new Thread(writer).start();
    try (Table target = request.targetConnection().getTable(request.tableName())) {
      while (!writer.isDone() || !unseen.isEmpty()) {
        poll(target);
        Thread.sleep(TICK_MS);
      }
    }
    Result result = new Result();
    result.rowsPerSecond = writer.get();
    samples.forEach(sample -> result.lags.add((sample.seenAt - sample.writtenAt) / 1e3));
    return result;
  }

  /** Half the writes add a row and half rewrite one. Gives the rate that was reached. */
  private double write() throws Exception {
    SplittableRandom random = new SplittableRandom();
    Shape shape = request.shape;
    long start = System.currentTimeMillis();
    long written = 0;
    try (Table source = request.connection().getTable(request.tableName())) {
      for (long due = TICK_MS; due <= request.seconds * 1000; due += TICK_MS) {
        List<Put> puts = new ArrayList<>();
        for (; written < request.rowsPerSecond * due / 1000; written++) {
          byte[] key =
              random.nextBoolean() ? Shape.randomKey(random) : shape.key(random.nextInt(shape.rows));
          puts.add(shape.rewrite(key, random));
        }
        Thread.sleep(Math.max(0, start + due - System.currentTimeMillis()));
        if (!puts.isEmpty()) {
          Sample sample = new Sample();
          sample.key = puts.get(0).getRow();
          sample.writtenAt = System.currentTimeMillis();
          source.put(puts);
          samples.add(sample);
          unseen.add(sample);
        }
      }
    }
    return written * 1e3 / (System.currentTimeMillis() - start);
  }

  private void poll(Table target) throws IOException {
    List<Sample> polled = unseen.stream().limit(MOST_POLLED).toList();
    List<Get> gets = new ArrayList<>();
    for (Sample sample : polled) {
      gets.add(new Get(sample.key).setTimeRange(sample.writtenAt, Long.MAX_VALUE));
    }
    boolean[] visible = target.exists(gets);
    long now = System.currentTimeMillis();
    for (int i = 0; i < visible.length; i++) {
      Sample sample = polled.get(i);
      if (visible[i]) {
        sample.seenAt = now;
        unseen.remove(sample);
      } else if (now - sample.writtenAt > GIVE_UP_MS) {
        throw new IOException("a write had not reached the target after " + GIVE_UP_MS + " ms");
      }
    }
  }
}
