import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs HBase's own tools as their main methods do, but all in one JVM. A line of input is a class
 * and its arguments with NULs between, and the answer is the exit status.
 */
final class ToolServer {
  public static void main(String[] unused) throws Exception {
    PrintStream answers = System.out;
    System.setOut(System.err);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      answers.println(run(line.split("\0", -1)));
    }
    System.exit(0);
  }

  private static int run(String[] words) {
    try {
      Configuration settings = HBaseConfiguration.create();
      settings.setInt("mapreduce.client.completion.pollinterval", 20);
      settings.setInt("mapreduce.client.progressmonitor.pollinterval", 20);
      settings.addResource("distcp-default.xml");
      Class<?> kind = Class.forName(words[0]);
      // The bulk loader is the one tool that wants its settings at once.
      boolean loads = words[0].endsWith("LoadIncrementalHFiles");
      var constructor = loads ? kind.getConstructor(Configuration.class) : kind.getDeclaredConstructor();
      constructor.setAccessible(true);
      Tool tool = (Tool) (loads ? constructor.newInstance(settings) : constructor.newInstance());
      return ToolRunner.run(settings, tool, Arrays.copyOfRange(words, 1, words.length));
    } catch (Exception failure) {
      failure.printStackTrace();
      return 1;
    }
  }
}
