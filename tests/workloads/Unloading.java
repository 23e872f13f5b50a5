// usage: java Unloading MILLISECONDS
// Runs one generation of a class after another, each for that long, and unloads it. They differ only
// in the number in their names, so each tends to take the addresses of an earlier one.
// Generation N writes the field count(N % 7).
import java.lang.ref.WeakReference;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicLongFieldUpdater;

class Generation_0000 implements Runnable {
	static final AtomicLongFieldUpdater<Generation_0000> COUNT = AtomicLongFieldUpdater.newUpdater(
		Generation_0000.class, "count" + Integer.parseInt("_0000".substring(1)) % 7);
	volatile long count0, count1, count2, count3, count4, count5, count6;

	public void run() {
		hot_0000();
	}

	void hot_0000() {
		for (int i = 0; i < 4096; i++)
			COUNT.getAndIncrement(this);
	}
}

public class Unloading extends ClassLoader {
	// A class file's bytes, one a character.
	static String template;

	Class<?> define(int number) {
		byte[] bytes = template.replace("_0000", String.format("_%04d", number))
				       .getBytes(StandardCharsets.ISO_8859_1);

		return defineClass(null, bytes, 0, bytes.length);
	}

	static WeakReference<Class<?>> live(int number, long milliseconds) throws Exception {
		Class<?> type = new Unloading().define(number);
		var constructor = type.getDeclaredConstructor();

		constructor.setAccessible(true);
		Runnable work = (Runnable)constructor.newInstance();
		for (long end = System.nanoTime() + milliseconds * 1000000; System.nanoTime() < end;)
			work.run();
		return new WeakReference<>(type);
	}

	public static void main(String[] arguments) throws Exception {
		template = new String(getSystemResourceAsStream("Generation_0000.class").readAllBytes(),
				      StandardCharsets.ISO_8859_1);
		for (int number = 1; number < 10000; number++) {
			var last = live(number, number == 1 ? 1 : Long.parseLong(arguments[0]));

			for (int tries = 0; tries < 10 && last.get() != null; tries++)
				System.gc();
			if (number == 1)
				System.out.println(last.get() == null ? "unloaded" : "kept");
		}
	}
}
