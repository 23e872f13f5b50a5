// usage: node map_server.js PORT USERS
// Answers each line of user names with their balances.
const net = require("net");
const readline = require("readline");

const [port, count] = process.argv.slice(2).map(Number);
const users = new Map();

for (let id = 0; id < count; id++) {
	const user = { name: `user${id}`, balance: id };
	users.set(user.name, user);
}
net.createServer((client) => {
	readline.createInterface({ input: client }).on("line", (line) => {
		client.write(line.split(" ").map((name) => `${users.get(name).balance};`).join(""));
	});
}).listen(port, "127.0.0.1");
