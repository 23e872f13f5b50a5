// Reads at random from typed arrays, which lie outside V8's heap, until it is killed.
const ARRAYS = 64, SHIFT = 18, MASK = (1 << SHIFT) - 1;
const arrays = Array.from({length: ARRAYS}, () => new Int32Array(1 << SHIFT).fill(1));

function gather(state) {
	let sum = 0;
	for (let i = 0; i < 1000; i++) {
		state = Math.imul(state, 1664525) + 1013904223 | 0;
		const array = arrays[state >>> 26], at = state >>> 8 & MASK;
		sum = sum + array[at] + array[at ^ 4096] + array[at ^ 8192] + at | 0;
	}
	return state + sum | 0;
}

for (let round = 0, state = 1; ; round++) {
	state = gather(state);
	if (round == 2000)
		require("fs").writeSync(1, "ready\n");
}
