import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.hbase.thirdparty.com.google.gson.FieldNamingPolicy;
import org.apache.hbase.thirdparty.com.google.gson.Gson;
import org.apache.hbase.thirdparty.com.google.gson.GsonBuilder;

/** The benchmark's own HBase client. Answers each line of requests with one; any failure ends it. */
public final class Driver {
  private static final int REQUESTS_AT_ONCE = 50;

  private Application application;

  public static void main(String[] arguments) {
    Gson json =
        new GsonBuilder().setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES).create();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Driver driver = new Driver();
    try {
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        List<Callable<Object>> calls = new ArrayList<>();
        for (Request request : json.fromJson(line, Request[].class)) {
          calls.add(() -> driver.answer(request));
        }
        System.out.println(json.toJson(Tables.inParallel(calls, REQUESTS_AT_ONCE)));
      }
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private Object answer(Request request) throws Exception {
    switch (request.verb) {
      case "recreate" -> Tables.recreate(request);
      case "drop" -> Tables.drop(request);
      case "settle" -> Tables.settle(request);
      case "compact" -> Tables.compact(request);
      case "snapshot", "clone", "forget_snapshot" -> Tables.useSnapshot(request);
      case "load" -> Loader.load(request);
      case "update" -> Loader.update(request);
      case "start-application" -> application = new Application(request);
      case "stop-application" -> {
        return application.stop();
      }
      case "checksum" -> {
        return Checksum.of(request);
      }
      case "probe-lag" -> {
        return new LagProbe(request).run();
      }
      default -> throw new IllegalArgumentException("unknown verb " + request.verb);
    }
    return null;
  }
}
