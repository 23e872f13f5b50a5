#include "util/variable.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "util/alloc.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

static void trim(const char **start, const char **end)
{
	while (*start < *end && isspace((unsigned char)**start))
		++*start;
	while (*start < *end && isspace((unsigned char)(*end)[-1]))
		--*end;
}

char *variable_text(const char *name)
{
	const char *start = getenv(name) ?: "", *end = start + strlen(start);

	trim(&start, &end);
	if (end - start >= 2 && strchr("\"'", *start) && end[-1] == *start) {
		start++, end--;
		trim(&start, &end);
	}
	return start < end ? str_format("%.*s", (int)(end - start), start) : NULL;
}

int variable_flag(const char *name, bool *flag)
{
	scoped_free char *text = variable_text(name);

	*flag = false;
	if (text && parse_flag(text, flag))
		return fail(-EINVAL, "%s takes 1 or 0, not '%s'.", name, text);
	return 0;
}
