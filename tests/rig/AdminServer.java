import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.RegionMetrics;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * The admin calls that Thrift2 lacks, served on loopback so that tests pay for one JVM start.
 * A connection carries one line, "VERB TABLE [HEX_ROW]", and gets "ok" or the error once the work is done.
 */
public class AdminServer {
  private static final long PATIENCE_MS = 120_000;

  public static void main(String[] args) throws IOException {
    Connection cluster = ConnectionFactory.createConnection(HBaseConfiguration.create());
    ServerSocket listener = new ServerSocket(Integer.parseInt(args[0]), 50, InetAddress.getLoopbackAddress());
    while (true) {
      Socket socket = listener.accept();
      new Thread(() -> serve(cluster, socket)).start();
    }
  }

  private static void serve(Connection cluster, Socket socket) {
    try (socket; Admin admin = cluster.getAdmin()) {
      String line = new BufferedReader(new InputStreamReader(socket.getInputStream())).readLine();
      if (line == null) {
        return;
      }
      String answer = "ok";
      try {
        run(admin, line.split(" "));
      } catch (Exception error) {
        answer = error.toString();
      }
      socket.getOutputStream().write(answer.getBytes(StandardCharsets.UTF_8));
    } catch (IOException error) {
      error.printStackTrace();
    }
  }

  private static void run(Admin admin, String[] words) throws Exception {
    TableName table = TableName.valueOf(words[1]);
    byte[] row = Bytes.fromHex(words.length > 2 ? words[2] : "");
    switch (words[0]) {
      case "flush": flush(admin, table); break;
      case "compact": compact(admin, table); break;
      case "split": split(admin, table, row); break;
      case "merge": merge(admin, table, row); break;
      case "move": move(admin, table, row); break;
      default: throw new IllegalArgumentException(words[0]);
    }
  }

  /** Region by region, which skips the master's slow procedure. */
  private static void flush(Admin admin, TableName table) throws Exception {
    for (RegionInfo region : admin.getRegions(table)) {
      admin.flushRegion(region.getRegionName());
    }
  }

  /** A request is only queued, and may be dropped; new major files in every region prove that it ran. */
  private static void compact(Admin admin, TableName table) throws Exception {
    flush(admin, table);
    await(() -> admin.getCompactionState(table) == CompactionState.NONE);
    long asked = System.currentTimeMillis();
    await(() -> {
      if (admin.getCompactionState(table) != CompactionState.NONE) {
        return false;
      }
      boolean done = true;
      for (RegionMetrics region : metrics(admin, table)) {
        if (region.getStoreFileCount() > 0 && region.getLastMajorCompactionTimestamp() < asked) {
          admin.majorCompactRegion(region.getRegionName());
          done = false;
        }
      }
      return done;
    });
  }

  private static void split(Admin admin, TableName table, byte[] row) throws Exception {
    admin.splitRegionAsync(regionAt(admin, table, row).getRegionName(), row).get();
  }

  /** Joins the two regions that meet at the row. Those fresh from a split must be compacted first. */
  private static void merge(Admin admin, TableName table, byte[] row) throws Exception {
    byte[][] names = admin.getRegions(table).stream()
        .filter(region -> Arrays.equals(region.getStartKey(), row) || Arrays.equals(region.getEndKey(), row))
        .map(RegionInfo::getRegionName)
        .toArray(byte[][]::new);
    await(() -> {
      try {
        admin.mergeRegionsAsync(names, false).get();
        return true;
      } catch (ExecutionException notMergeableYet) {
        compact(admin, table);
        return false;
      }
    });
  }

  /** To another region server. With only one, the region closes and opens, which is what clients see of a move. */
  private static void move(Admin admin, TableName table, byte[] row) throws Exception {
    RegionInfo region = regionAt(admin, table, row);
    ServerName holder = admin.getConnection().getRegionLocator(table).getRegionLocation(row, true).getServerName();
    for (ServerName server : admin.getRegionServers()) {
      if (!server.equals(holder)) {
        admin.move(region.getEncodedNameAsBytes(), server);
        return;
      }
    }
    admin.unassign(region.getRegionName());
    admin.assign(region.getRegionName());
  }

  private static RegionInfo regionAt(Admin admin, TableName table, byte[] row) throws IOException {
    return admin.getRegions(table).stream().filter(region -> region.containsRow(row)).findFirst().orElseThrow();
  }

  private static List<RegionMetrics> metrics(Admin admin, TableName table) throws IOException {
    List<RegionMetrics> all = new ArrayList<>();
    for (ServerName server : admin.getRegionServers()) {
      all.addAll(admin.getRegionMetrics(server, table));
    }
    return all;
  }

  private static void await(Callable<Boolean> condition) throws Exception {
    long deadline = System.currentTimeMillis() + PATIENCE_MS;
    while (!condition.call()) {
      if (System.currentTimeMillis() > deadline) {
        throw new IOException("timed out");
      }
      Thread.sleep(50);
    }
  }
}
