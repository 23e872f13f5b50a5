/* Prints each row of the table of remedies: its name, whether it claims a test, and its text. */
#include <stdio.h>

#include "analysis/remedy.h"

int main(void)
{
	for (const struct remedy *remedy = remedies; remedy < remedies + remedy_count; remedy++)
		printf("%s\t%d\t%s\n", remedy->name, !remedy->is_untested, remedy->text);
	return 0;
}
