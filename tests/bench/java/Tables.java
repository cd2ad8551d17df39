import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.regionserver.DisabledRegionSplitPolicy;
import org.apache.hadoop.hbase.util.Bytes;

/** Creates and drops benchmark tables, and brings a cluster to rest between runs. */
final class Tables {
  private static final int VERSIONS = 3;
  private static final int REGIONS_AT_ONCE = 4;

  interface RegionTask<T> {
    T run(RegionInfo region) throws Exception;
  }

  /** An empty table of equal regions that never split, so that every run meets the same layout. */
  static void recreate(Request request) throws IOException {
    drop(request);
    TableDescriptor descriptor =
        TableDescriptorBuilder.newBuilder(request.tableName())
            .setRegionSplitPolicyClassName(DisabledRegionSplitPolicy.class.getName())
            .setColumnFamily(
                ColumnFamilyDescriptorBuilder.newBuilder(Shape.FAMILY)
                    .setMaxVersions(Math.max(VERSIONS, request.shape.versions))
                    .build())
            .build();
    byte[][] splits = new byte[request.regions - 1][];
    for (int i = 1; i < request.regions; i++) {
      splits[i - 1] = request.shape.prefixed(Bytes.toBytes((short) (65536 * i / request.regions)));
    }
    try (Admin admin = request.connection().getAdmin()) {
      admin.createTable(descriptor, splits);
    }
    request.connection().clearRegionLocationCache();
  }

  static void drop(Request request) throws IOException {
    try (Admin admin = request.connection().getAdmin()) {
      if (admin.tableExists(request.tableName())) {
        if (admin.isTableEnabled(request.tableName())) {
          admin.disableTable(request.tableName());
        }
        admin.deleteTable(request.tableName());
      }
    }
  }

  static void useSnapshot(Request request) throws IOException {
    try (Admin admin = request.connection().getAdmin()) {
      switch (request.verb) {
        case "snapshot" -> admin.snapshot(request.name, request.tableName());
        case "clone" -> admin.cloneSnapshot(request.name, request.tableName());
        default -> admin.deleteSnapshots(Pattern.compile(request.name));
      }
    }
  }

  /** Returns when each region is down to one store file. */
  static void compact(Request request) throws Exception {
    TableName table = request.tableName();
    try (Admin admin = request.connection().getAdmin()) {
      for (RegionInfo region : admin.getRegions(table)) {
        admin.flushRegion(region.getRegionName());
      }
      admin.majorCompact(table);
      for (ServerName server : admin.getRegionServers()) {
        while (admin.getRegionMetrics(server, table).stream().anyMatch(m -> m.getStoreFileCount() > 1)) {
          Thread.sleep(50);
        }
      }
    }
  }

  /** Empties the memstores, waits for compactions, starts a new log and removes dead files. */
  static void settle(Request request) throws Exception {
    try (Admin admin = request.connection().getAdmin()) {
      for (TableName table : admin.listTableNames()) {
        for (RegionInfo region : admin.getRegions(table)) {
          admin.flushRegion(region.getRegionName());
        }
        while (admin.getCompactionState(table) != CompactionState.NONE) {
          Thread.sleep(100);
        }
      }
      for (ServerName server : admin.getRegionServers()) {
        admin.rollWALWriter(server);
      }
      admin.runCleanerChore();
    }
  }

  static <T> List<T> inEveryRegion(Request request, RegionTask<T> task) throws Exception {
    List<Callable<T>> calls = new ArrayList<>();
    try (Admin admin = request.connection().getAdmin()) {
      for (RegionInfo region : admin.getRegions(request.tableName())) {
        calls.add(() -> task.run(region));
      }
    }
    return inParallel(calls, REGIONS_AT_ONCE);
  }

  static <T> List<T> inParallel(List<Callable<T>> calls, int atOnce) throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(atOnce);
    try {
      List<T> results = new ArrayList<>();
      for (Future<T> result : threads.invokeAll(calls)) {
        results.add(result.get());
      }
      return results;
    } finally {
      threads.shutdown();
    }
  }
}
