/* With LTO, clang passes these functions other arguments than their prototypes have. */
#include <stdlib.h>

struct bale {
	long weight, grade;
};

struct barn {
	struct bale *bales;
};

__attribute__((noinline)) long weigh_promoted(struct barn *barn, long i)
{
	return barn->bales[i].weight;
}

/* The bale arrives in the register that the prototype gives the barn. */
__attribute__((noinline)) long weigh_after_unused(struct barn *unused, struct bale *bale)
{
	(void)unused;
	return bale->weight + bale[bale->grade].weight;
}

int main(int count, char **words)
{
	struct barn barn = { (struct bale *)words };

	return count > 9 ? weigh_promoted(&barn, rand()) + weigh_after_unused(&barn, barn.bales)
			 : 0;
}
