import java.net.InetAddress;
import java.net.ServerSocket;

/** An ordinary service, which works enough for the JIT to compile it. */
public class Ledger {
  public static void main(String[] arguments) throws Exception {
    long sum = 0;
    for (int i = 0; i < 300_000; i++) sum += i % 7;
    try (var server = new ServerSocket(7000, 4, InetAddress.getLoopbackAddress())) {
      while (true) {
        try (var client = server.accept()) {
          client.getOutputStream().write(("HTTP/1.0 200 OK\r\n\r\n" + sum + "\n").getBytes());
        }
      }
    }
  }
}
