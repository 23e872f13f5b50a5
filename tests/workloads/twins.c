/* Two functions with the same machine code and different types, and one with two names. */
#ifdef __cplusplus
#define PLAIN_NAME extern "C"
#else
#define PLAIN_NAME
#endif
#define APART __attribute__((noinline))

struct crate {
	long weight, count;
};

struct barrel {
	long litres, age;
};

static volatile long weighings;

APART long weigh_crates(const struct crate *crates, long i)
{
	weighings = i;
	return crates[i].weight;
}

APART long weigh_barrels(const struct barrel *barrels, long i)
{
	weighings = i;
	return barrels[i].litres;
}

PLAIN_NAME APART __attribute__((used)) long count_crates(const struct crate *crates, long i)
{
	return crates[i].count;
}

PLAIN_NAME long count_boxes(const struct crate *crates, long i)
	__attribute__((used, alias("count_crates")));

int main(int argc, char **argv)
{
	return (int)(weigh_crates((struct crate *)argv, argc - 1) +
		     weigh_barrels((struct barrel *)argv, argc - 1));
}
