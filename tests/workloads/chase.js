// Follows a ring of objects until it is killed.
function chase(node, steps) {
	while (steps--)
		node = node.next;
	return node;
}

const COUNT = 1 << 20, ring = Array.from({length: COUNT}, () => ({next: null}));
ring.forEach((node, i) => node.next = ring[(i * 1664525 + 1013904223) % COUNT]);
let node = ring[0];
for (let round = 0; ; round++) {
	node = chase(node, 1000);
	if (round == 2000)
		require("fs").writeSync(1, "ready\n");
}
