// Reads members of polymorphic classes until it is killed, each kind in memory of its own.
// Usage: planted [SECRET]. With a secret, it reads objects that only look polymorphic.
#include <new>
#include <string>
#include <typeinfo>

#include "workload.h"

namespace bank
{
struct Account {
	virtual long worth()
	{
		return balance;
	}
	long id = 0, balance = 1;
};

template <int N> struct Loan : Account {
	long debt = N;
};

struct Audited {
	virtual long audit()
	{
		return visits;
	}
	long visits = 1;
};
} // namespace bank

namespace
{
struct Savings : bank::Account, bank::Audited {
};
} // namespace

enum {
	COUNT = 1 << 18,
	STRIDE = 64
};

// The mapping's name tells a test what a sample accessed, even in a stripped program.
static char *arena(const char *name)
{
	int fd = memfd_create(name, 0);

	if (ftruncate(fd, COUNT * STRIDE))
		exit(1);
	return (char *)mmap(nullptr, COUNT * STRIDE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

template <class T> static char *fill(char *memory)
{
	for (int i = 0; i < COUNT; i++)
		new (memory + i * STRIDE) T;
	return memory;
}

// Through a pointer that the compiler cannot split into a base and an index.
template <int OFFSET> LOOP static long visit(char *first)
{
	long sum = 0;

	for (uint64_t i = 0, state = 1; i < COUNT; i++) {
		char *object = first + next_random(&state) % COUNT * STRIDE;

		asm volatile("" : "+r"(object));
		sum += *(volatile long *)(object + OFFSET);
		asm volatile("" : : "r"(object));
	}
	return sum;
}

#ifdef __GXX_RTTI
// Each substitution doubles what it stands for.
static std::string endless_name()
{
	std::string name = "1AI1BIiiE";

	for (char step = '1'; step < 'Z'; step = step == '9' ? 'A' : step + 1)
		name += std::string("S0_IS") + step + "_S" + step + "_E";
	return name + "E";
}

// None of these is a class's vtable, though the secret lies behind most as a mangled name would.
static char *fill_with_fakes(char *memory, const std::string &secret)
{
	static const std::string name = std::to_string(secret.size()) + secret, longer = name + "i",
				 endless = endless_name();
	static const void *kind_vtable[3], *kind[] = { &kind_vtable[2], name.c_str() };
	static const void *real_kind = *(void *const *)&typeid(bank::Account);
	static const void *infos[][2] = {
		{ &kind_vtable[2], name.c_str() },
		{ *(void *const *)&typeid(int), name.c_str() },
		{ *(void **)new bank::Account, name.c_str() },
		{ real_kind, secret.c_str() },
		{ real_kind, longer.c_str() },
		{ real_kind, endless.c_str() },
		{ real_kind, (void *)8 },
	};
	enum {
		FAKES = sizeof(infos) / sizeof(*infos)
	};
	static const void *vtables[FAKES][3];

	kind_vtable[1] = kind;
	for (int i = 0; i < FAKES; i++)
		vtables[i][1] = infos[i];
	for (int i = 0; i < COUNT; i++)
		*(const void ***)(memory + i * STRIDE) = &vtables[i % FAKES][2];
	return memory;
}
#endif

int main(int argc, char **argv)
{
	char *accounts = fill<bank::Account>(arena("accounts"));
	char *savings = fill<Savings>(arena("savings"));
	char *replaced = arena("replaced"), *fakes = nullptr;

#ifdef __GXX_RTTI
	if (argc > 1)
		fakes = fill_with_fakes(arena("fakes"), argv[1]);
#endif
	say_ready();
	for (;;) {
		visit<16>(accounts);
		visit<8>(savings + sizeof(bank::Account));
		visit<16>(fill<bank::Loan<1>>(replaced));
		visit<24>(fill<bank::Loan<2>>(replaced));
		if (fakes)
			visit<8>(fakes);
	}
}
