// Follows a ring of objects until it is killed.
public class Chase {
	static final int COUNT = 1 << 20;

	static class Node {
		Node next;
	}

	static Node chase(Node node, int steps) {
		while (steps-- > 0)
			node = node.next;
		return node;
	}

	public static void main(String[] arguments) {
		Node[] ring = new Node[COUNT];

		for (int i = 0; i < COUNT; i++)
			ring[i] = new Node();
		for (int i = 0; i < COUNT; i++)
			ring[i].next = ring[(i * 1664525 + 1013904223) & (COUNT - 1)];
		Node node = ring[0];

		for (int round = 0; round < 20000; round++)
			node = chase(node, 100);
		System.out.println("ready");
		while (node != null)
			node = chase(node, COUNT);
	}
}
