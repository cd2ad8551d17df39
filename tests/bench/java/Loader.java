import java.io.IOException;
import java.util.SplittableRandom;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.client.BufferedMutator;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.io.hfile.CacheConfig;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.regionserver.StoreFileWriter;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;

/** Fills tables. Equal shapes give equal cells, on any cluster. */
final class Loader {
  private static final int STAMP_SPREAD_MS = 3_600_000;

  /** Writes one store file a region and bulk loads them, which is several times faster than puts. */
  static void load(Request request) throws Exception {
    Configuration settings = request.connection().getConfiguration();
    Path folder = new Path("file://" + request.folder, request.table);
    Path family = new Path(folder, Bytes.toString(Shape.FAMILY));
    Tables.inEveryRegion(request, region -> writeFile(settings, family, request.shape, region));
    BulkLoadHFiles.create(settings).bulkLoad(request.tableName(), folder);
  }

  /** Rewrites one row in every {@code oneRowIn}, as an application would. */
  static void update(Request request) throws IOException {
    SplittableRandom random = new SplittableRandom();
    try (BufferedMutator table = request.connection().getBufferedMutator(request.tableName())) {
      for (int row = request.firstRow; row < request.shape.rows; row += request.oneRowIn) {
        table.mutate(request.shape.rewrite(request.shape.key(row), random));
      }
    }
  }

  private static Path writeFile(Configuration settings, Path family, Shape shape, RegionInfo region)
      throws IOException {
    StoreFileWriter file =
        new StoreFileWriter.Builder(settings, CacheConfig.DISABLED, FileSystem.getLocal(settings))
            .withOutputDir(family)
            .withBloomType(BloomType.ROW)
            .withFileContext(new HFileContextBuilder().withIncludesMvcc(true).build())
            .build();
    byte[] value = new byte[shape.valueBytes];
    for (int row = 0; row < shape.rows; row++) {
      byte[] key = shape.key(row);
      if (!region.containsRow(key)) {
        continue;
      }
      SplittableRandom random = new SplittableRandom(~row);
      long stamp = shape.loadedAt - (shape.oneStamp ? 0 : random.nextInt(STAMP_SPREAD_MS));
      for (int column = 0; column < shape.columns; column++) {
        for (int age = 0; age < shape.versions; age++) {
          random.nextBytes(value);
          file.append(new KeyValue(key, Shape.FAMILY, shape.qualifier(column), stamp - age, value));
        }
      }
    }
    // Without its range of timestamps, a file could not be skipped by a scan for recent cells.
    file.appendTrackedTimestampsToMetadata();
    file.close();
    return file.getPath();
  }
}
