-- Transfers between records of a large table. For each number on standard input it does that many
-- batches, and prints their CPU nanoseconds.
local account_count = 2000000
local accounts = {}
for id = 1, account_count do
	accounts[id] = { id = id, balance = id % 1000 }
end
collectgarbage()
math.randomseed(1)
io.stdout:setvbuf("line")
print("ready")

for batches in io.lines() do
	local started = os.clock()
	for _ = 1, tonumber(batches) * 2000 do
		local from = accounts[math.random(account_count)]
		local to = accounts[math.random(account_count)]
		from.balance, to.balance = from.balance - 1, to.balance + 1
	end
	print(math.floor((os.clock() - started) * 1e9))
end
