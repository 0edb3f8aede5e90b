// A Java API limited through weirgate's JSON API, with nothing but the JDK (17 or later).
//
//   weirgate serve examples/json-api.yaml
//   java examples/java/Api.java
//   curl -i 'http://127.0.0.1:3000/api/resource?user_id=42'
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.regex.Pattern;

public class Api {
  static final String WEIRGATE_URL = System.getenv().getOrDefault("WEIRGATE_URL", "http://127.0.0.1:8081");
  static final HttpClient CLIENT = HttpClient.newHttpClient();

  /** retryAfterMs is null if waiting cannot help. */
  record Decision(boolean allowed, String retryAfterMs) {}

  /** The JDK has no JSON, so this takes keys of plain characters only. Use your own JSON library here. */
  static Decision take(String rule, String key) throws IOException, InterruptedException {
    var call = HttpRequest.newBuilder(URI.create(WEIRGATE_URL + "/v1/take"))
        .timeout(Duration.ofSeconds(2))
        .header("Content-Type", "application/json")
        .POST(HttpRequest.BodyPublishers.ofString("{\"rule\":\"%s\",\"key\":\"%s\"}".formatted(rule, key)));
    var answer = CLIENT.send(call.build(), HttpResponse.BodyHandlers.ofString());
    if (answer.statusCode() != 200) throw new IOException(answer.body());
    return new Decision(answer.body().contains("\"allowed\":true"), find("\"retryAfterMs\":(\\d+)", answer.body()));
  }

  static int resource(HttpExchange exchange) {
    var user = find("(?:^|&)user_id=([\\w-]+)(?:&|$)", String.valueOf(exchange.getRequestURI().getRawQuery()));
    if (user == null) return 400;
    try {
      var decision = take("resource", user);
      if (decision.allowed()) return 200;
      if (decision.retryAfterMs() != null) {
        long seconds = (Long.parseLong(decision.retryAfterMs()) + 999) / 1000;
        exchange.getResponseHeaders().set("Retry-After", Long.toString(seconds));
      }
      return 429;
    } catch (IOException | InterruptedException failure) {
      failure.printStackTrace();
      return 503;
    }
  }

  static String find(String pattern, String text) {
    var match = Pattern.compile(pattern).matcher(text);
    return match.find() ? match.group(1) : null;
  }

  public static void main(String[] arguments) throws IOException {
    int port = Integer.parseInt(System.getenv().getOrDefault("PORT", "3000"));
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
    server.createContext("/api/resource", exchange -> {
      exchange.sendResponseHeaders(resource(exchange), -1);
      exchange.close();
    });
    server.setExecutor(Executors.newFixedThreadPool(16));
    server.start();
  }
}
