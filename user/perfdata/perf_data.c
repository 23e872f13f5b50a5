#include "perfdata/perf_data.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "arch/arch.h"
#include "perfdata/perf_deferred.h"
#include "perfdata/perf_parts.h"
#include "perfdata/perf_records.h"
#include "perfdata/perf_replay.h"
#include "util/build_id.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

#define MAGIC "PERFILE2"
#define BIG_ENDIAN_MAGIC "2ELIFREP"
#define MAGIC_BYTES 8
#define RECORDS_PER_TURN 64

struct reading {
	const char *name;
	const struct perf_data_options *options;
	struct perf_header header;
	struct perf_file *file;
	perf_parts parts;
	bool has_chosen;
	struct timeline timeline;
	struct deferrals deferrals;
	struct record_reader reader;
	struct replay replay;
};

static ssize_t peek_pipe(int fd, char *bytes, size_t count)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return -1;
	scoped_fd read_end = ends[0];
	scoped_fd write_end = ends[1];

	return tee(fd, write_end, count, 0) > 0 ? read(read_end, bytes, count) : -1;
}

bool perf_data_is(int fd)
{
	char magic[MAGIC_BYTES];
	ssize_t count = pread(fd, magic, sizeof(magic), 0);

	if (count < 0 && errno == ESPIPE)
		count = peek_pipe(fd, magic, sizeof(magic));
	return count > 0 &&
	       (!memcmp(magic, MAGIC, count) || !memcmp(magic, BIG_ENDIAN_MAGIC, count));
}

static name_id copy_name(struct reading *reading, name_id name)
{
	return profile_name(tally_profile(reading->replay.tally),
			    names_text(&reading->header.names, name));
}

/* perf records neither page size. These are the most common ones, and samples may correct them. */
static void describe_machine(struct reading *reading)
{
	const struct perf_header *header = &reading->header;
	const struct arch_ops *arch = arch_of(header->arch);
	struct profile_run *run = tally_run(reading->replay.tally);

	run->host = copy_name(reading, header->host);
	run->kernel = copy_name(reading, header->kernel);
	run->cpu_model = copy_name(reading, header->cpu_model);
	run->arch = header->arch;
	run->cpus = header->cpus;
	run->nodes = header->nodes;
	run->base_page_bytes = arch ? arch->usual_page_bytes : 4096;
	run->cache_line_bytes = arch ? arch->usual_line_bytes : 0;
	run->pmd_page_bytes = 2 << 20;
}

/* The pipe form tells of its events bit by bit, so the choice stays open until a sample counts. */
static void choose(struct reading *reading)
{
	struct event_choice *choice = &reading->reader.choice;
	struct profile_run *run = tally_run(reading->replay.tally);

	choose_events(&reading->header, reading->options->event, choice);
	describe_machine(reading);
	run->source = choice->source;
	run->unit = choice->unit;
	run->is_of_stores = choice->is_of_stores;
	vec_each(event, &reading->header.events) {
		if (!event_is_chosen(&reading->header, choice, event))
			continue;
		run->frequency_hz = event->attr.freq ? event->attr.sample_freq : 0;
		run->period = event->attr.freq ? 0 : event->attr.sample_period;
		break;
	}
}

static void take_record(struct reading *reading, const struct perf_record *record)
{
	if (!reading->has_chosen &&
	    (record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_TRACE)) {
		choose(reading);
		reading->has_chosen = true;
	}
	record_reader_take(&reading->reader, record);
}

/* They have no rounds. Read abreast, they leave the timeline free to deliver its older half. */
static void read_parts(struct reading *reading)
{
	struct timeline *timeline = &reading->timeline;
	struct perf_record record;

	for (struct perf_part *part; (part = perf_parts_earliest(&reading->parts));) {
		uint64_t enough = timeline->added + RECORDS_PER_TURN;
		enum perf_step step = PERF_STEP_RECORD;

		while (timeline->added < enough && (step = perf_file_next(part->file, &record)))
			if (step == PERF_STEP_RECORD)
				take_record(reading, &record);
		part->reached_ns = step ? MIN(timeline->last_ns, UINT64_MAX - 1) : UINT64_MAX;
	}
}

static void read_records(struct reading *reading)
{
	struct perf_record record;

	describe_machine(reading);
	for (enum perf_step step; (step = perf_file_next(reading->file, &record));) {
		if (step == PERF_STEP_RECORD)
			take_record(reading, &record);
		else if (!reading->parts.count)
			timeline_end_round(&reading->timeline);
	}
	read_parts(reading);
	if (!reading->has_chosen)
		choose(reading);
	timeline_finish(&reading->timeline);
	deferrals_finish(&reading->deferrals);
}

static const char *damage_of(const struct reading *reading)
{
	return perf_file_damage(reading->file) ?: perf_parts_damage(&reading->parts);
}

static int check_choice(const struct reading *reading)
{
	const struct event_choice *choice = &reading->reader.choice;
	const char *damage = damage_of(reading);
	scoped_free char *others = other_event_names(&reading->header, choice);

	if (damage && !tally_run(reading->replay.tally)->taken)
		return fail(-EBADMSG, "%s has no readable samples: %s. Record it again.",
			    reading->name, damage);
	if (choice->kind == KIND_SILENT && choice->name)
		return fail(-ENOENT, "%s has no sampled event `%s`. Its events: %s.", reading->name,
			    choice->name, others ?: "none");
	if (choice->kind == KIND_SILENT)
		return fail(
			-ENOENT,
			"%s has no event of time, accesses or faults (it has: %s). --event NAME reads "
			"another; or record with `perf mem record`, `-e cpu-clock` or "
			"`-e minor-faults -d --data-page-size`.",
			reading->name, others ?: "none");
	if (reading->reader.other_samples)
		log_note("%s: %s samples of other events are left out (%s). --event chooses.",
			 reading->name, format_count(reading->reader.other_samples).text,
			 others ?: "unnamed");
	return 0;
}

static void warn_of_gaps(const struct reading *reading)
{
	const struct record_reader *reader = &reading->reader;
	const struct profile_run *run = tally_run(reading->replay.tally);
	const char *damage = damage_of(reading);

	if (damage)
		log_warning("%s is damaged: %s. This is what could be read.", reading->name,
			    damage);
	if (reader->damaged_records)
		log_warning("%s: %s damaged records are left out.", reading->name,
			    format_count(reader->damaged_records).text);
	if (reader->trace_gaps)
		log_warning(
			"%s: the trace has %s gaps of unknown length. Record with a longer period.",
			reading->name, format_count(reader->trace_gaps).text);
	if (reader->choice.kind == KIND_CYCLES)
		log_note(
			"%s counts cycles, whose samples can fall several instructions after a stall. "
			"Types are surer with `perf record -e cpu-clock`.%s",
			reading->name, run->period ? " Weights are cycles, not nanoseconds." : "");
	if (reader->choice.has_skid)
		log_note(
			"%s: this event is not precise, so its samples can fall several instructions after their cause. Types are surer with its modifier :pp.",
			reading->name);
	replay_warn_of_changed_files(&reading->replay);
}

static void finish_run(struct reading *reading)
{
	struct replay *replay = &reading->replay;
	struct profile_run *run = tally_run(replay->tally);
	uint64_t end_unix_ns = replay->written_unix_ns ?: clock_ns(CLOCK_REALTIME);

	line_log_flush(&replay->lines, replay->tally, reading->header.cpu_nodes);
	run->base_page_bytes = replay_base_page_bytes(replay, run->base_page_bytes);
	run->duration_ns = run->taken ? replay->last_ns - replay->first_ns : 0;
	run->is_undated = !run->taken || !reading->header.clock_to_unix_ns;
	if (!run->is_undated)
		run->start_unix_ns = replay->first_ns + reading->header.clock_to_unix_ns;
	else
		run->start_unix_ns =
			end_unix_ns - (run->duration_ns < end_unix_ns ? run->duration_ns : 0);
	run->lost[LOSS_RING_FULL] = reading->reader.lost_samples ?: reading->reader.lost_records;
	run->taken += run->lost[LOSS_RING_FULL];
	run->source_note = profile_name(
		tally_profile(replay->tally),
		run->unit == UNIT_EVENTS
			? event_name(&reading->header,
				     &reading->header.events.items[reading->reader.choice.first])
			: "recorded by perf");
}

/* 0 if it is hidden from us. It is among the first symbols, after those of each CPU. */
static uint64_t running_kernel_text(void)
{
	scoped_file *symbols = fopen("/proc/kallsyms", "re");
	char line[256];

	while (symbols && fgets(line, sizeof(line), symbols))
		if (strstr(line, " _text\n"))
			return strtoull(line, NULL, 16);
	return 0;
}

static bool runs_kernel_build(const char *build_id)
{
	scoped_file *file = fopen("/sys/kernel/notes", "re");
	char running[BUILD_ID_TEXT_BYTES];
	uint8_t notes[4096];

	build_id_from_notes(notes, file ? fread(notes, 1, sizeof(notes), file) : 0, running);
	return !strcmp(running, build_id);
}

/* The same build, at the same address. */
static bool runs_recorded_kernel(const struct reading *reading)
{
	const struct perf_header *header = &reading->header;
	const char *build_id = names_text(&header->names, reading->reader.kernel_build_id)
				       ?: perf_header_build_id(header, "[kernel.kallsyms]");

	if (build_id ? !runs_kernel_build(build_id) : !perf_header_is_of_running_release(header))
		return false;
	return reading->reader.kernel_text && reading->reader.kernel_text == running_kernel_text();
}

static struct profile *name_profile(struct reading *reading)
{
	struct symbolizer_options options = reading->options->symbolizer;

	if (!runs_recorded_kernel(reading))
		options.read_kernel = NULL;
	struct symbolizer *symbolizer = symbolizer_create(&options);
	struct profile *profile = tally_name(reading->replay.tally, symbolizer);

	symbolizer_destroy(symbolizer);
	return profile;
}

static int read_profile(struct reading *reading, struct profile **profile)
{
	int error = reading->header.has_parts
			    ? perf_parts_open(reading->name, &reading->header, &reading->parts)
			    : 0;

	if (error)
		return error;
	read_records(reading);
	error = check_choice(reading);
	if (error)
		return error;
	warn_of_gaps(reading);
	finish_run(reading);
	*profile = name_profile(reading);
	return 0;
}

int perf_data_read(FILE *stream, const char *name, const struct perf_data_options *options,
		   struct profile **profile)
{
	struct reading reading = {
		.name = name,
		.options = options,
		.timeline = { .deliver = deferrals_take, .context = &reading.deferrals },
		.reader = { .header = &reading.header,
			    .timeline = &reading.timeline,
			    .choice.kind = KIND_SILENT },
	};

	char magic[MAGIC_BYTES];

	if (fread(magic, sizeof(magic), 1, stream) != 1)
		return fail(-EINVAL, "%s ends inside its header. Record it again.", name);
	if (memcmp(magic, MAGIC, sizeof(magic)) != 0)
		return fail(-ENOTSUP,
			    "%s is from a big-endian machine, which pgbpf does not support.", name);
	perf_header_init(&reading.header);
	replay_init(&reading.replay, &reading.header, fileno(stream));
	deferrals_init(&reading.deferrals, replay_happening, &reading.replay);
	int error = perf_file_open(stream, name, &reading.header, &reading.file)
			    ?: read_profile(&reading, profile);

	perf_parts_close(&reading.parts);
	perf_file_close(reading.file);
	replay_deinit(&reading.replay);
	perf_header_deinit(&reading.header);
	return error;
}
