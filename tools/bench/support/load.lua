-- The standard load for Lua: records in a large table, trees for the collector, strings, a sort.
local rounds = tonumber(arg[1])
local account_count = 400000

local accounts = {}
for id = 1, account_count do
	accounts[id] = { id = id, balance = id % 1000, owner = "owner" .. id }
end

local function transfer(count)
	for _ = 1, count do
		local from = accounts[math.random(account_count)]
		local to = accounts[math.random(account_count)]
		from.balance, to.balance = from.balance - 1, to.balance + 1
	end
end

local function tree(depth)
	return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end

local function size(node)
	return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end

local function rank(count)
	local totals, owners = {}, {}
	for index = 1, count do
		local account = accounts[math.random(account_count)]
		totals[account.owner] = account.balance
		owners[index] = account.owner
	end
	table.sort(owners, function(a, b) return totals[a] < totals[b] end)
end

math.randomseed(1)
for _ = 1, rounds do
	transfer(400000)
	size(tree(16))
	rank(30000)
end
