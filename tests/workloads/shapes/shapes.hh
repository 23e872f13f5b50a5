// The types of shapes.cc. Compilers define some only in elsewhere.cc, which constructs them.
#pragma once

namespace shop
{
struct Item {
	long id, price, weight;
};

struct Counted {
	long uses;
};

class Entity
{
      public:
	virtual ~Entity();
	virtual long cost();
	long id;
};

class Cart : public Entity, public Counted
{
      public:
	struct Line {
		Item *item;
		long count;
	};

	long cost() override;
	Item &cheapest();

	static Item featured;
	long total;
};

template <typename T, int N> struct Ring {
	long head;
	T items[N];
};
} // namespace shop

namespace depot
{
struct Item {
	long id, shelf, row;
};
} // namespace depot
