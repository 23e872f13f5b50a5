#include "profile/snapshot.h"
#include "reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd fd = input_fd(data, size);
	scoped_profile *profile = NULL;

	if (!snapshot_read(fd, &(struct snapshot_request){ .parts = PART_ALL }, &profile) &&
	    profile)
		print_each_format(profile);
	return 0;
}
