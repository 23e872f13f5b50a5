// usage: java Planted fields|moving|sharing|scattered
// Each method named hot* accesses known fields. The first line is the JVM's own account of them:
// CLASS:FIELD:TYPE:OFFSET, with "[]" for the start of an array's elements.
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.StringJoiner;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import sun.misc.Unsafe;

public class Planted {
	static class Account {
		byte kind;
		List<String> owners;
		long balance = 1;
		char currency;
		int[][] history;
	}

	static class Savings extends Account {
		boolean isLocked;
		double rate;
		short term;
		int currency; // hides Account's
		float fee;
		Account parent;
	}

	static class Loan extends Account {
		int debt = 1;
	}

	static class Totals {
		static final int LIMIT = 7;
		static String label;
		static long visits;
		int notStatic;
	}

	static class Counters {
		int filler; // completes the header's word, so that no cache line ends between the next two
		volatile int hits, misses;
	}

	static final int COUNT = 1 << 17, STEPS = 1 << 12;
	static final VarHandle VISITS, HITS;
	static volatile long sink;
	static volatile Object garbage;
	static int position;

	static {
		try {
			var lookup = MethodHandles.lookup();
			VISITS = lookup.findStaticVarHandle(Totals.class, "visits", long.class);
			HITS = lookup.findVarHandle(Counters.class, "hits", int.class);
		} catch (ReflectiveOperationException error) {
			throw new AssertionError(error);
		}
	}

	static int next(int index) {
		return index * 1664525 + 1013904223;
	}

	static long hotInstance(Loan[] loans, int index) {
		long sum = 0;

		for (int i = 0; i < STEPS; i++)
			sum += loans[(index = next(index)) & (COUNT - 1)].debt;
		return sum;
	}

	// One instruction meets two classes, so only the object can tell which.
	static long hotInherited(Account[] accounts, int index) {
		long sum = 0;

		for (int i = 0; i < STEPS; i++)
			sum += accounts[(index = next(index)) & (COUNT - 1)].balance;
		return sum;
	}

	static long hotArray(long[] numbers, int index) {
		long sum = 0;

		for (int i = 0; i < STEPS; i++)
			sum += numbers[(index = next(index)) & (numbers.length - 1)];
		return sum;
	}

	static long hotElements(Loan[] loans, int index) {
		long sum = 0;

		for (int i = 0; i < STEPS; i++)
			sum += loans[(index = next(index)) & (loans.length - 1)] == null ? 1 : 0;
		return sum;
	}

	static void hotStatic() {
		for (int i = 0; i < STEPS; i++)
			VISITS.getAndAdd(1L);
	}

	static long hotLambda(LongSupplier[] suppliers, int index) {
		long sum = 0;

		for (int i = 0; i < STEPS; i++)
			sum += suppliers[(index = next(index)) & (COUNT - 1)].getAsLong();
		return sum;
	}

	static long hotOuter(Account[] accounts, int index) {
		long sum = 0;

		for (int i = 0; i < STEPS; i++)
			sum += middle(accounts[(index = next(index)) & (COUNT - 1)]);
		return sum;
	}

	static long middle(Account account) {
		return inner(account);
	}

	static long inner(Account account) {
		return account.balance >> 1; // inner's line
	}

	static void hotStores(Account[] accounts, Account parent, int index) {
		for (int i = 0; i < STEPS; i++)
			accounts[(index = next(index)) & (accounts.length - 1)] = parent;
	}

	static <T> T[] fill(T[] array, Supplier<T> make) {
		for (int i = 0; i < array.length; i++)
			array[i] = make.get();
		return array;
	}

	static Runnable fields() {
		Loan[] loans = fill(new Loan[COUNT], Loan::new);
		Random chance = new Random(1);
		Account[] accounts =
			fill(new Account[COUNT], () -> chance.nextBoolean() ? new Loan() : new Savings());
		LongSupplier[] suppliers = fill(new LongSupplier[COUNT], () -> {
			long captured = position++;
			return () -> captured;
		});
		long[] numbers = new long[COUNT * 8];
		Loan[] vacant = new Loan[COUNT * 8];
		Account[] slots = new Account[COUNT];

		return () -> {
			int index = position++ * STEPS;

			sink = hotInstance(loans, index) + hotInherited(accounts, index + 1) +
			       hotArray(numbers, index) + hotLambda(suppliers, index) +
			       hotOuter(accounts, index + 2) + hotElements(vacant, index);
			hotStatic();
			hotStores(slots, loans[0], index);
		};
	}

	// Other classes keep taking the addresses of the planted objects.
	static Runnable moving() {
		return new Runnable() {
			Runnable work = fields();
			int rounds;

			public void run() {
				work.run();
				if (++rounds % 256 != 0)
					return;
				garbage = fill(new Object[COUNT + rounds % 1000], StringBuilder::new);
				work = fields();
				garbage = null;
				System.gc();
			}
		};
	}

	static void hotHits(Counters counters) {
		for (int i = 0; i < STEPS; i++)
			HITS.getAndAdd(counters, 1);
	}

	static void hotMisses(Counters counters) {
		for (int i = 0; i < STEPS; i++)
			counters.misses++; // its wait shows at the fence after the store
	}

	static Runnable sharing() {
		Counters counters = new Counters();

		new Thread(() -> {
			while (true)
				hotHits(counters);
		}).start();
		return () -> hotMisses(counters);
	}

	static Savings hotChase(Savings account) {
		for (int i = 0; i < STEPS; i++) {
			sink = account.balance;
			account = (Savings)account.parent;
		}
		return account;
	}

	static Runnable scattered() {
		Savings[] ring = fill(new Savings[COUNT * 32], Savings::new);
		Savings[] at = { ring[0] };

		for (int i = 0; i < ring.length; i++)
			ring[i].parent = ring[next(i) & (ring.length - 1)];
		return () -> at[0] = hotChase(at[0]);
	}

	static String offsets() throws ReflectiveOperationException {
		Field own = Unsafe.class.getDeclaredField("theUnsafe");
		StringJoiner all = new StringJoiner(",");

		own.setAccessible(true);
		Unsafe unsafe = (Unsafe)own.get(null);
		for (Class<?> type : List.of(Savings.class, Loan.class, Totals.class)) {
			var names = new HashSet<String>();

			for (Class<?> part = type; part != null; part = part.getSuperclass())
				for (Field field : part.getDeclaredFields()) {
					boolean isStatic = Modifier.isStatic(field.getModifiers());
					String name = field.getName();

					if (!names.add(name))
						name = part.getName() + "." + name;
					all.add((isStatic ? "static " : "") + type.getName() + ":" + name +
						":" + field.getType().getTypeName() + ":" +
						(isStatic ? unsafe.staticFieldOffset(field) :
							    unsafe.objectFieldOffset(field)));
				}
		}
		for (Class<?> type : List.of(long[].class, Loan[].class))
			all.add(type.getTypeName() + ":[]::" + unsafe.arrayBaseOffset(type));
		return all.toString();
	}

	public static void main(String[] arguments) throws ReflectiveOperationException {
		Runnable work = (Runnable)Planted.class.getDeclaredMethod(arguments[0]).invoke(null);

		for (int round = 0; round < 50; round++)
			work.run();
		System.out.println(offsets());
		while (true)
			work.run();
	}
}
