#include "util/log.h"

int main(void)
{
	return fail(2, "no command is built in");
}
