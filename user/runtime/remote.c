#include "runtime/remote.h"

#include <string.h>

static size_t read_some(struct remote *remote, uint64_t address, void *bytes, size_t count)
{
	if (!remote->reads_left || count > remote->bytes_left)
		return 0;
	remote->reads_left--;
	remote->bytes_left -= count;
	return remote->read(remote->context, address, bytes, count);
}

bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t count)
{
	if (read_some(remote, address, bytes, count) == count)
		return true;
	memset(bytes, 0, count);
	remote->has_failed = true;
	return false;
}

uint64_t remote_number(struct remote *remote, uint64_t address, size_t bytes)
{
	uint64_t number = 0;

	remote_read(remote, address, &number, bytes < sizeof(number) ? bytes : sizeof(number));
	return number;
}

bool remote_text(struct remote *remote, uint64_t address, char *text, size_t room)
{
	if (memchr(text, 0, read_some(remote, address, text, room)))
		return true;
	text[0] = 0;
	remote->has_failed = true;
	return false;
}
