#include "perfdata/perf_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <zstd.h>

#include "util/log.h"
#include "util/scope.h"

/* The records that perf itself adds. */
enum {
	RECORD_FIRST_OF_PERF = 64,
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_ROUND = 68,
	RECORD_TRACE_INFO = 70,
	RECORD_TIME_CONVERSION = 79,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED_ALIGNED = 83,
	RECORD_TYPE_LIMIT = 256, /* far above any that exists: what has more is no record */
};

enum {
	PIPE_HEADER_BYTES = 16,
	RECORD_LIMIT_BYTES = 1 << 16,
	UNPACKED_BYTES = 4 * RECORD_LIMIT_BYTES,
	SECTION_LIMIT_BYTES = 64 << 20,
	TRACE_LIMIT_BYTES = 1 << 30,
	TRACE_STEP_BYTES = 1 << 20,
};

struct section {
	uint64_t offset, size;
};

/* After the magic number and the header's size. */
struct file_header {
	uint64_t attr_entry_bytes;
	struct section attrs, data, unused;
	uint64_t features[FEATURE_LIMIT / 64];
};

struct perf_file {
	FILE *stream;
	struct perf_header *header;
	uint64_t file_bytes;
	uint64_t left_bytes; /* of the records; UINT64_MAX if only the stream's end tells */
	const char *damage;
	bool ended;
	uint8_t *trace;
	uint8_t record[RECORD_LIMIT_BYTES];

	/* One zstd stream runs through all compressed records, and records may straddle them. */
	ZSTD_DStream *zstd;
	ZSTD_inBuffer packed;
	bool unpacking;
	size_t unpacked_start, unpacked_end;
	uint8_t unpacked[UNPACKED_BYTES];
};

#define CUT_SHORT "it is cut short"

static bool stop(struct perf_file *file, const char *damage)
{
	file->damage = damage;
	file->ended = true;
	return false;
}

/* Empty if it is not wholly in the file. The caller frees `data`. */
static struct cursor read_section(struct perf_file *file, struct section section)
{
	if (section.offset > file->file_bytes || section.size > file->file_bytes - section.offset ||
	    section.size > SECTION_LIMIT_BYTES ||
	    fseeko(file->stream, (off_t)section.offset, SEEK_SET))
		return (struct cursor){ .failed = true };
	uint8_t *data = mem_alloc(1, section.size + 1);

	return (struct cursor){ .at = data, .left = fread(data, 1, section.size, file->stream) };
}

static struct section take_section(struct cursor *bytes)
{
	uint64_t offset = cursor_u64(bytes);

	return (struct section){ offset, cursor_u64(bytes) };
}

static void read_events(struct perf_file *file, const struct file_header *start)
{
	struct cursor entries = read_section(file, start->attrs);
	scoped_free void *memory = (void *)entries.at;
	uint64_t id_bytes = 0;

	/* The ids of all events fit in the file once; a hostile one may name them many times. */
	while (start->attr_entry_bytes >= PERF_ATTR_SIZE_VER0 + sizeof(struct section) &&
	       entries.left >= start->attr_entry_bytes && id_bytes <= file->file_bytes) {
		struct cursor attr =
			cursor_slice(&entries, start->attr_entry_bytes - sizeof(struct section), 1);
		struct cursor ids = read_section(file, take_section(&entries));

		perf_header_add_event(file->header, attr, ids);
		id_bytes += ids.left;
		free((void *)ids.at);
	}
}

static bool has_feature(const struct file_header *start, unsigned int feature)
{
	return start->features[feature / 64] >> feature % 64 & 1;
}

static void read_features(struct perf_file *file, const struct file_header *start)
{
	struct section entry = { start->data.offset + start->data.size, sizeof(entry) };

	for (unsigned int feature = 0; feature <= FEATURE_CLOCK; feature++) {
		if (!has_feature(start, feature))
			continue;
		struct cursor place = read_section(file, entry);
		scoped_free void *memory = (void *)place.at;
		struct section section = take_section(&place);
		struct cursor data = read_section(file, section);

		if (place.failed || (data.failed && section.size <= SECTION_LIMIT_BYTES))
			file->damage = "its end, with the build ids, is missing";
		else
			perf_header_add_feature(file->header, feature, data);
		free((void *)data.at);
		entry.offset += sizeof(entry);
	}
}

static int open_file_form(struct perf_file *file, const char *name)
{
	struct file_header start;
	struct stat status;

	if (fstat(fileno(file->stream), &status) || !S_ISREG(status.st_mode))
		return fail(-ESPIPE,
			    "%s is a perf.data file, which cannot be read from a pipe. "
			    "Name the file, or record with `perf record -o -`.",
			    name);
	file->file_bytes = status.st_size;
	if (fread(&start, sizeof(start), 1, file->stream) != 1)
		return fail(-EINVAL, "%s ends inside its header. Record it again.", name);
	file->header->has_parts = has_feature(&start, FEATURE_DIRECTORY);
	read_events(file, &start);
	if (!file->header->events.count || start.data.offset > file->file_bytes)
		return fail(-EINVAL,
			    "%s is damaged or cut short before its records. Record it again.",
			    name);
	file->left_bytes = start.data.size ?: UINT64_MAX;
	if (start.data.size)
		read_features(file, &start);
	else
		file->damage = "perf did not finish it";
	return fseeko(file->stream, (off_t)start.data.offset, SEEK_SET)
		       ? fail(-errno, "cannot read %s: %m.", name)
		       : 0;
}

static int open_stream(struct perf_file *file, const char *name)
{
	uint64_t header_bytes;

	if (fread(&header_bytes, sizeof(header_bytes), 1, file->stream) != 1)
		return fail(-EINVAL, "%s ends inside its header. Record it again.", name);
	return header_bytes == PIPE_HEADER_BYTES ? 0 : open_file_form(file, name);
}

struct perf_file *perf_file_open_part(FILE *stream, struct perf_header *header)
{
	struct perf_file *file = mem_alloc(1, sizeof(*file));

	file->stream = stream;
	file->header = header;
	file->left_bytes = UINT64_MAX;
	return file;
}

int perf_file_open(FILE *stream, const char *name, struct perf_header *header,
		   struct perf_file **result)
{
	struct perf_file *file = perf_file_open_part(stream, header);
	int error = open_stream(file, name);

	if (error)
		perf_file_close(file);
	*result = error ? NULL : file;
	return error;
}

void perf_file_close(struct perf_file *file)
{
	if (!file)
		return;
	ZSTD_freeDStream(file->zstd);
	free(file->trace);
	free(file);
}

const char *perf_file_damage(const struct perf_file *file)
{
	return file->damage;
}

static bool read_bytes(struct perf_file *file, void *bytes, size_t count)
{
	if (count > file->left_bytes)
		return stop(file, "a record runs past the end of the data");
	if (count && fread(bytes, count, 1, file->stream) != 1)
		return stop(file, CUT_SHORT);
	if (file->left_bytes != UINT64_MAX)
		file->left_bytes -= count;
	return true;
}

/* Data that follows a record. It is read in steps, so that a false size costs no memory. */
static bool read_payload(struct perf_file *file, uint64_t size, struct cursor *payload)
{
	if (size > TRACE_LIMIT_BYTES)
		return stop(file, "a trace states a size of over 1G");
	for (size_t done = 0, step; done < size; done += step) {
		step = size - done < TRACE_STEP_BYTES ? size - done : TRACE_STEP_BYTES;
		file->trace = mem_resize(file->trace, done + step, 1);
		if (!read_bytes(file, file->trace + done, step))
			return false;
	}
	*payload = (struct cursor){ .at = file->trace, .left = size };
	return true;
}

static bool start_record(struct perf_file *file, const struct perf_event_header *head,
			 const uint8_t *body, struct perf_record *record)
{
	if (head->size < sizeof(*head) || !head->type || head->type >= RECORD_TYPE_LIMIT)
		return stop(file, "a record is damaged, and those after it cannot be found");
	*record = (struct perf_record){
		.type = head->type,
		.misc = head->misc,
		.body = { .at = body, .left = head->size - sizeof(*head) },
	};
	return true;
}

static bool at_end(struct perf_file *file)
{
	if (file->left_bytes != UINT64_MAX)
		return !file->left_bytes;
	return ungetc(getc(file->stream), file->stream) == EOF;
}

static bool read_plain(struct perf_file *file, struct perf_record *record)
{
	struct perf_event_header head;

	if (at_end(file))
		return stop(file,
			    file->unpacked_end > file->unpacked_start ? CUT_SHORT : file->damage);
	return read_bytes(file, &head, sizeof(head)) &&
	       start_record(file, &head, file->record, record) &&
	       read_bytes(file, file->record, record->body.left);
}

static void unpack_more(struct perf_file *file)
{
	size_t kept = file->unpacked_end - file->unpacked_start;
	ZSTD_outBuffer out = { .dst = file->unpacked, .size = UNPACKED_BYTES, .pos = kept };

	memmove(file->unpacked, file->unpacked + file->unpacked_start, kept);
	if (ZSTD_isError(ZSTD_decompressStream(file->zstd, &out, &file->packed)))
		stop(file, "its compressed data is damaged");
	file->unpacked_start = 0;
	file->unpacked_end = out.pos;
	file->unpacking = file->packed.pos < file->packed.size || out.pos == out.size;
}

/* False when the next record needs another compressed one. */
static bool read_unpacked(struct perf_file *file, struct perf_record *record)
{
	while (!file->ended) {
		const uint8_t *start = file->unpacked + file->unpacked_start;
		size_t available = file->unpacked_end - file->unpacked_start;
		struct perf_event_header head;

		if (available >= sizeof(head)) {
			memcpy(&head, start, sizeof(head));
			if (available >= head.size) {
				file->unpacked_start += head.size;
				return start_record(file, &head, start + sizeof(head), record);
			}
		}
		if (!file->unpacking)
			break;
		unpack_more(file);
	}
	return false;
}

static void start_unpacking(struct perf_file *file, const struct perf_record *record)
{
	struct cursor data = record->body;

	if (record->type == RECORD_COMPRESSED_ALIGNED)
		data = cursor_slice(&data, cursor_u64(&data), 1);
	if (!file->zstd)
		file->zstd = ZSTD_createDStream();
	file->packed = (ZSTD_inBuffer){ .src = data.at, .size = data.left };
	file->unpacking = true;
	if (data.failed || !file->zstd)
		stop(file, "its compressed data is damaged");
}

static void add_attr_record(struct perf_file *file, struct cursor body)
{
	struct cursor start = body;

	cursor_u32(&start); /* type */
	struct cursor attr = cursor_slice(&body, cursor_u32(&start) ?: PERF_ATTR_SIZE_VER0, 1);

	perf_header_add_event(file->header, attr, body);
}

static void take_own_record(struct perf_file *file, struct perf_record *record)
{
	struct cursor body = record->body;

	switch (record->type) {
	case RECORD_ATTR:
		add_attr_record(file, body);
		break;
	case RECORD_TRACING_DATA:
		read_payload(file, cursor_u32(&body), &record->trace);
		break;
	case PERF_RECORD_TRACE:
		read_payload(file, cursor_u64(&body), &record->trace);
		break;
	case RECORD_BUILD_ID:
		perf_header_add_build_id(file->header, record->misc, body);
		break;
	case RECORD_TRACE_INFO:
		perf_header_add_trace_info(file->header, body);
		break;
	case RECORD_TIME_CONVERSION:
		perf_header_add_time_conversion(file->header, body);
		break;
	case RECORD_FEATURE: {
		uint64_t feature = cursor_u64(&body);

		if (feature < FEATURE_LIMIT)
			perf_header_add_feature(file->header, feature, body);
		break;
	}
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED_ALIGNED:
		start_unpacking(file, record);
		break;
	default:
		break;
	}
}

enum perf_step perf_file_next(struct perf_file *file, struct perf_record *record)
{
	while (!file->ended) {
		bool unpacked = read_unpacked(file, record);

		if (!unpacked && (file->ended || !read_plain(file, record)))
			break;
		if (record->type == RECORD_ROUND)
			return PERF_STEP_ROUND;
		if (record->type < RECORD_FIRST_OF_PERF)
			return PERF_STEP_RECORD;
		/* perf compresses only what the kernel wrote. */
		if (unpacked)
			continue;
		take_own_record(file, record);
		if (record->type == PERF_RECORD_TRACE && !file->ended)
			return PERF_STEP_RECORD;
	}
	return PERF_STEP_END;
}
