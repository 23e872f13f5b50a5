#include "cli/sample_file.h"

#include <errno.h>
#include <string.h>

#include "output/sample_line.h"
#include "util/log.h"

struct waiting_sample {
	struct sample_moment moment;
	uint64_t tally_id;
};

int sample_file_open(struct sample_file *samples, const char *path)
{
	int error = staged_file_open(&samples->file, path);

	if (error)
		return error;
	samples->waiting = tmpfile();
	if (!samples->waiting)
		return fail(
			-errno,
			"--samples needs a temporary file in /tmp: %s. Make that folder writable.",
			strerror(errno));
	return 0;
}

void sample_file_add(void *context, const struct sample *sample, uint32_t tally_id)
{
	struct sample_file *samples = context;
	struct waiting_sample waiting = {
		.moment = {
			.time_ns = sample->time_ns,
			.ip = sample->key.ip,
			.address = sample->address,
			.physical_address = sample->physical_address,
			.weight = sample->weight,
			.tid = sample->tid,
			.cpu = sample->cpu,
			.latency_cycles = sample->latency_cycles,
		},
		.tally_id = tally_id,
	};

	fwrite(&waiting, sizeof(waiting), 1, samples->waiting);
}

int sample_file_commit(struct sample_file *samples, const struct tally *tally,
		       const struct profile *profile)
{
	struct waiting_sample waiting;

	if (!samples->waiting)
		return 0;
	if (fflush(samples->waiting) || ferror(samples->waiting))
		return fail(
			-ENOSPC,
			"--samples found no room in /tmp, and is not written. Free some, or lower --freq.");
	rewind(samples->waiting);
	while (fread(&waiting, sizeof(waiting), 1, samples->waiting) == 1) {
		struct profile_row row = tally_row(tally, waiting.tally_id);

		sample_line_write(profile, &row, &waiting.moment, samples->with_physical_addresses,
				  samples->file.stream);
	}
	return staged_file_commit(&samples->file);
}

void sample_file_close(struct sample_file *samples)
{
	if (samples->waiting)
		fclose(samples->waiting);
	samples->waiting = NULL;
	staged_file_discard(&samples->file);
}
