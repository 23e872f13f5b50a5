// One type of the user's in several of the library's containers. Tests find lines by their
// comments.
#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "workload.h"

struct Parcel {
	long id;
	char label[112];
	long grams;
};

namespace
{
struct Courier {
	long id;
	char route[120];
	std::string name;
};
} // namespace

enum {
	COUNT = 100000,
	TURNS = 10000
};

static uint64_t state = 1;
static volatile long sink;

static long any_key()
{
	return (long)(next_random(&state) % COUNT);
}

LOOP long weigh_vector(const std::vector<Parcel> &parcels)
{
	long sum = 0;

	for (int turn = 0; turn < TURNS; turn++)
		sum += parcels[any_key()].grams;
	return sum;
}

LOOP long weigh_list(const std::list<Parcel> &parcels)
{
	long sum = 0;

	for (const Parcel &parcel : parcels)
		sum += parcel.grams;
	return sum;
}

LOOP long weigh_tree(const std::map<long, Parcel> &parcels)
{
	long sum = 0;

	for (int turn = 0; turn < TURNS; turn++)
		sum += parcels.find(any_key())->second.grams; // in the tree
	return sum;
}

LOOP long weigh_table(const std::unordered_map<long, Parcel> &parcels)
{
	long sum = 0;

	for (const auto &entry : parcels)
		sum += entry.second.grams;
	return sum;
}

LOOP long call_couriers(const std::unordered_map<long, Courier> &couriers)
{
	long sum = 0;

	for (int turn = 0; turn < TURNS; turn++) {
		const Courier &courier = couriers.find(any_key())->second;

		sum += courier.id + (long)courier.name.size();
	}
	return sum;
}

template <typename Container> static void run(long (*loop)(const Container &), const Container &all)
{
	for (double end = cpu_seconds() + 0.25; cpu_seconds() < end;)
		sink += loop(all);
}

int main()
{
	std::vector<Parcel> vector(COUNT);
	std::list<Parcel> list(COUNT);
	std::map<long, Parcel> tree;
	std::unordered_map<long, Parcel> table;
	std::unordered_map<long, Courier> couriers;

	for (long key = 0; key < COUNT; key++) {
		tree[key];
		table[key];
		couriers[key];
	}
	run(weigh_vector, vector);
	run(weigh_list, list);
	run(weigh_tree, tree);
	run(weigh_table, table);
	run(call_couriers, couriers);
	_exit(0);
}
