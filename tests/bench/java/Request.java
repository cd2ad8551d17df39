import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;

/** One line of the driver's input. A cluster is named by its ZooKeeper port. */
final class Request {
  private static final Map<Integer, Connection> CONNECTIONS = new HashMap<>();

  String verb;
  int cluster;
  String table;
  int regions;
  Shape shape = new Shape();
  String folder;
  String name;
  int oneRowIn;
  int firstRow;
  int targetCluster;
  int rowsPerSecond;
  double seconds;

  TableName tableName() {
    return TableName.valueOf(table);
  }

  Connection connection() throws IOException {
    return connect(cluster);
  }

  Connection targetConnection() throws IOException {
    return connect(targetCluster);
  }

  private static synchronized Connection connect(int port) throws IOException {
    if (!CONNECTIONS.containsKey(port)) {
      Configuration settings = HBaseConfiguration.create();
      settings.setInt(HConstants.ZOOKEEPER_CLIENT_PORT, port);
      CONNECTIONS.put(port, ConnectionFactory.createConnection(settings));
    }
    return CONNECTIONS.get(port);
  }
}
