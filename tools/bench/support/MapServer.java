// usage: java MapServer.java PORT USERS
// Answers each line of user names with their balances.
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.HashMap;
import java.util.Map;

public class MapServer {
	record User(String name, long balance) {}

	static final Map<String, User> users = new HashMap<>();

	static void serve(Socket client) {
		try (client) {
			var lines = new BufferedReader(new InputStreamReader(client.getInputStream()));
			for (String line; (line = lines.readLine()) != null;) {
				var reply = new StringBuilder();
				for (String name : line.split(" "))
					reply.append(users.get(name).balance()).append(';');
				client.getOutputStream().write(reply.toString().getBytes());
			}
		} catch (IOException error) {
			throw new UncheckedIOException(error);
		}
	}

	public static void main(String[] arguments) throws IOException {
		for (int id = 0, count = Integer.parseInt(arguments[1]); id < count; id++) {
			var user = new User("user" + id, id);
			users.put(user.name(), user);
		}
		var server = new ServerSocket(Integer.parseInt(arguments[0]), 0,
					      InetAddress.getByName("127.0.0.1"));
		while (true) {
			Socket client = server.accept();
			new Thread(() -> serve(client)).start();
		}
	}
}
