// Reads known properties until it is killed. Usage: node --expose-gc planted.js MODE [SECRET | LOG]
const [mode, secret] = process.argv.slice(2);
const COUNT = 1 << 16;

class Account {
	constructor(i) {
		this.id = this.branch = this.opened = this.closed = this.rate = this.limit = i;
		this.owner = this.kind = this.region = this.fee = i;
		this.balance = 1;
	}
}

// Its map has Account as its constructor, and an accessor is a descriptor but no field.
class Loan extends Account {
	#spare = 0;
	constructor(i) {
		super(i);
		Object.defineProperty(this, "total", {get: Loan.total});
		this.debt = 1;
	}
	static total() { return this.#spare; }
}

function shuffled(make, count = COUNT) {
	const made = Array.from({length: count}, (_, i) => make(i));
	return made.map((_, i) => made[(i * 1664525 + 1013904223) % count]);
}

// A store keeps the object's address in its register, where a load alone may overwrite it.
function hotAccount(all) {
	let sum = 0;
	for (let i = 0; i < all.length; i++)
		sum += all[i].balance ^= 1;
	return sum;
}

function hotLoan(all) {
	let sum = 0;
	for (let i = 0; i < all.length; i++)
		sum += all[i].debt ^= 1;
	return sum;
}

function hotLiteral(all) {
	let sum = 0;
	for (let i = 0; i < all.length; i++)
		sum += all[i].weight ^= 1;
	return sum;
}

function hotDoubles(all) {
	let sum = 0;
	for (let i = 0; i < 1 << 16; i++)
		sum += all[i * 4099 & all.length - 1];
	return sum;
}

function hotKeyed(all) {
	let sum = 0;
	for (let i = 0; i < all.length; i++)
		sum += all[i][secret] ^= 1;
	return sum;
}

const literal = i => ({a: i, b: i, c: i, d: i, e: i, f: i, g: i, h: i, j: i, weight: 1});

// Each job is a function and its argument. They are called from one place, so none is inlined.
function planted() {
	return [[hotAccount, shuffled(i => new Account(i))], [hotLoan, shuffled(i => new Loan(i))],
		[hotLiteral, shuffled(literal)], [hotDoubles, new Array(1 << 21).fill(0.5)]];
}

// The secret as the key of a dictionary of each kind, and in the name of a script.
function secrets() {
	class Table {}
	const makers = [() => Object.assign({}, {[secret]: 1}), () => JSON.parse(`{"${secret}": 1}`),
			() => Object.assign(new Table, {[secret]: 1})];
	const named = require("vm").runInThisContext(`(${hotAccount})`, `data:,${secret}`);
	return [[hotKeyed, shuffled(i => makers[i % 3]())], [named, shuffled(i => new Account(i))]];
}

// Class N has a function of its own, which uses its property `pN`. Its neighbours have theirs elsewhere.
function generation(n) {
	const names = [..."abcdefghijklmnoq"];
	names[9 + n % 7] = `p${n}`;
	const [Class, hot] = (0, eval)(`[class Class${n} {
		constructor() { ${names.map(name => `this.${name} = 0;`).join("")} }
	}, ${hotAccount.toString().replace("Account", n).replace("balance", `p${n}`)}]`);
	return [[hot, shuffled(() => new Class)]];
}

function run(jobs, milliseconds) {
	for (const end = Date.now() + milliseconds; Date.now() < end; )
		for (const [hot, all] of jobs)
			for (const turn = Date.now() + 10; Date.now() < turn; )
				hot(all);
}

let jobs = mode == "secrets" ? secrets() : mode == "replaced" ? [] : planted();
run(jobs, 300);
require("fs").writeSync(1, "ready\n");
for (let round = 0; ; round++) {
	if (mode == "replaced") {
		jobs = null;
		gc();
		gc(); // finishes sweeping, so the next maps can take the place of the last
		jobs = generation(round);
	} else if (mode == "moving") {
		gc();
		require("fs").appendFileSync(process.argv[3], ".");
	}
	run(jobs, mode == "replaced" ? 250 : 200);
}
