// Built as two units. A class is defined only in the one that has its constructor or vtable.
#define SHAPE extern "C" __attribute__((noinline))

struct Animal {
	virtual ~Animal();
	long id;
	int age;
};

struct Cat : Animal {
	~Cat() override;
	short mood;
	int naps, lives;
};

struct Dog : Animal {
	~Dog() override;
	alignas(8) int walks;
	int tricks, bones, fleas;
};

struct Plant {
	long id;
};

struct Oak : Plant {
	int rings, acorns;
};

struct Fern : Plant {
	Fern();
	int fronds, spores;
};

#ifdef ELSEWHERE
Dog::~Dog() = default;

Fern::Fern() = default;
#else
Animal::~Animal() = default;

Cat::~Cat() = default;

Oak oak;

SHAPE int cast_with_a_rival(Animal *animal)
{
	return static_cast<Dog *>(animal)->tricks;
}

SHAPE int cast_of_a_plain_class(Plant *plant)
{
	return static_cast<Fern *>(plant)->spores;
}

SHAPE int cast_with_no_rival(Animal *animal)
{
	return static_cast<Dog *>(animal)->fleas;
}

SHAPE int cast_into_padding(Animal *animal)
{
	return static_cast<Cat *>(animal)->mood;
}

int main()
{
}
#endif
