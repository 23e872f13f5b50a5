#include "cli/sample_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "output/sample_line.h"
#include "util/log.h"
#include "util/units.h"

enum {
	SAMPLES_PER_CHECK = 64,
	/* A third more than a usual line, which leaves room for the snapshot. */
	LINE_BYTES = 768,
};

struct waiting_sample {
	struct sample_moment moment;
	uint64_t tally_id;
};

int sample_file_open(struct sample_file *samples, const char *path)
{
	int error = staged_file_open(&samples->file, path);

	if (error)
		return error;
	samples->waiting = staged_file_scratch(&samples->file);
	return samples->waiting ? 0 : -EIO;
}

/* True where that cannot be known, as of a pipe. */
static bool has_room(FILE *stream, uint64_t lines)
{
	struct statvfs disk;
	struct stat status;

	return fstat(fileno(stream), &status) || !S_ISREG(status.st_mode) ||
	       fstatvfs(fileno(stream), &disk) || !disk.f_blocks ||
	       disk.f_bavail * disk.f_frsize >= lines * LINE_BYTES;
}

/* Gives back the space too, which the snapshot may need. */
static void give_up(struct sample_file *samples, int error)
{
	samples->error = fail(
		error,
		"--samples %s is not written: %s. The run goes on. Free some space%s, or lower --freq.",
		samples->file.path, strerror(-error), samples->file.name ? "" : " in TMPDIR");
	sample_file_close(samples);
}

static void check_room(struct sample_file *samples)
{
	if (fflush(samples->waiting) || ferror(samples->waiting))
		give_up(samples, -errno ?: -EIO);
	else if (has_room(samples->file.stream, samples->count + SAMPLES_PER_CHECK))
		return;
	else if (!has_room(samples->file.stream, samples->count / 2))
		give_up(samples, -ENOSPC); /* something else has filled the disk */
	else
		samples->error = fail(
			-ENOSPC,
			"--samples %s ends after %s samples: its disk has no space for more. The run goes on. Free some space, or lower --freq.",
			samples->file.path, format_count(samples->count).text);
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

	if (samples->error)
		return;
	fwrite(&waiting, sizeof(waiting), 1, samples->waiting);
	if (++samples->count % SAMPLES_PER_CHECK == 0)
		check_room(samples);
}

int sample_file_commit(struct sample_file *samples, const struct tally *tally,
		       const struct profile *profile)
{
	struct waiting_sample waiting;

	if (samples->waiting && fflush(samples->waiting))
		give_up(samples, -errno);
	if (!samples->waiting)
		return samples->error;
	rewind(samples->waiting);
	while (fread(&waiting, sizeof(waiting), 1, samples->waiting) == 1) {
		struct profile_row row = tally_row(tally, waiting.tally_id);

		sample_line_write(profile, &row, &waiting.moment, samples->with_physical_addresses,
				  samples->file.stream);
	}
	if (ferror(samples->waiting))
		return fail(-EIO, "--samples %s is not written: its temporary file cannot be read.",
			    samples->file.path);
	return staged_file_commit(&samples->file) ?: samples->error;
}

void sample_file_close(struct sample_file *samples)
{
	if (samples->waiting)
		fclose(samples->waiting);
	samples->waiting = NULL;
	staged_file_discard(&samples->file);
}
