// A second unit for shapes.cc.
#include <map>
#include <unordered_map>
#include <vector>

#include "shapes.hh"

namespace shop
{
Item Cart::featured;

Entity::~Entity() = default;

long Entity::cost()
{
	return id;
}

long Cart::cost()
{
	return total;
}

Item &Cart::cheapest()
{
	if (!total)
		throw 1;
	return featured;
}
} // namespace shop

int main()
{
	std::unordered_map<long, shop::Item> by_id{ { 1, {} } };
	std::map<long, shop::Item> sorted(by_id.begin(), by_id.end());
	std::vector<shop::Item> items(sorted.size());

	return static_cast<int>(items[0].id);
}
