#include "perfdata/perf_records.h"

#include <stdio.h>
#include <sys/sysmacros.h>

#include "arch/arch.h"
#include "memory_sample.h"
#include "process/procfs.h"
#include "process/tracker.h"
#include "source/perf_sample.h"
#include "util/build_id.h"
#include "util/clock.h"
#include "util/scope.h"

#define NO_PID UINT32_MAX

static bool is_precise(const struct perf_event_attr *attr, uint16_t misc)
{
	return attr->precise_ip != 1 || misc & PERF_RECORD_MISC_EXACT_IP;
}

static uint8_t shift_of(uint64_t bytes)
{
	return bytes && !(bytes & (bytes - 1)) ? __builtin_ctzll(bytes) : 0;
}

/* The cpu_id of x86 is like "AuthenticAMD,25,1,1". */
static uint32_t quirks_of(const struct perf_header *header)
{
	const char *comma = strchr(names_text(&header->names, header->cpu_id) ?: "", ',');
	char *rest = NULL;
	uint32_t family = comma ? strtoul(comma + 1, &rest, 10) : 0;

	return ibs_quirks(family, rest && *rest ? strtoul(rest + 1, NULL, 10) : 0);
}

static uint64_t weight_of(const struct record_reader *reader, const struct perf_event_attr *attr,
			  const struct perf_sample *fields)
{
	/* A period of cycles is no time, but the frequency gives one. */
	if (reader->choice.unit == UNIT_CPU_TIME && attr->freq && attr->sample_freq &&
	    (reader->choice.kind == KIND_CYCLES || !fields->period))
		return NS_PER_SECOND / attr->sample_freq;
	return fields->period ?: (attr->freq ? 0 : attr->sample_period) ?: 1;
}

static void set_access(const struct record_reader *reader, const struct perf_event_info *event,
		       const struct perf_sample *fields, struct sample *sample)
{
	bool is_ibs = event_is_ibs(reader->header, event);
	bool counts_accesses = reader->choice.unit == UNIT_ACCESSES;
	struct ibs_record ibs = { 0 };

	if (is_ibs && counts_accesses && fields->raw.left >= IBS_RAW_BYTES) {
		memcpy((char *)&ibs + offsetof(struct ibs_record, capabilities), fields->raw.at,
		       IBS_RAW_BYTES);
		sample_set_ibs(sample, &ibs, quirks_of(reader->header), fields->data_source);
	} else if (counts_accesses && event_counts_stores(reader->header, event)) {
		sample_set_access(sample, data_source_of_store(fields->data_source),
				  fields->address, fields->latency_cycles);
	} else if (data_source_op(fields->data_source)) {
		sample_set_access(sample, fields->data_source, fields->address,
				  fields->latency_cycles);
	} else if (is_ibs && counts_accesses && fields->data_source) {
		sample_set_no_access(sample);
	} else if (counts_accesses) {
		sample_set_access(sample, 0, fields->address, fields->latency_cycles);
	} else {
		sample_set_address(sample, fields->address);
	}
	if (reader->choice.source == SOURCE_MARKED)
		sample_set_marked(sample);
}

static bool perf_can_size(const struct perf_header *header, uint64_t address)
{
	const struct arch_ops *arch = arch_of(header->arch);

	return !is_kernel_address(address) || !arch || arch->perf_sizes_kernel;
}

static void set_page_sizes(const struct perf_header *header, const struct perf_event_attr *attr,
			   const struct perf_sample *fields, struct count_key *key)
{
	bool is_sized = attr->sample_type & PERF_SAMPLE_DATA_PAGE_SIZE &&
			perf_can_size(header, fields->address);

	if (perf_can_size(header, fields->ip))
		key->code_page_shift = shift_of(fields->code_page_bytes);
	if (!key->address_quality)
		return;
	key->page_shift = is_sized ? shift_of(fields->data_page_bytes) : 0;
	if (key->page_shift)
		key->page_size_from = PAGE_FROM_KERNEL;
	else if (is_sized)
		key->page_miss = PAGE_MISS_NOT_PRESENT;
	else
		key->page_miss = PAGE_MISS_NOT_RECORDED;
}

static bool has_exact_ip(const struct record_reader *reader, const struct perf_event_info *event,
			 uint16_t misc)
{
	const struct perf_event_attr *attr = &event->attr;

	if (reader->choice.unit == UNIT_CPU_TIME)
		return event_is_ibs(reader->header, event);
	/* A counter that is not precise interrupts later, as the timer does. */
	if (reader->choice.unit == UNIT_EVENTS && !attr->precise_ip)
		return attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT;
	return is_precise(attr, misc);
}

static uint16_t flags_of(const struct record_reader *reader, const struct perf_event_info *event,
			 uint16_t misc, uint64_t ip)
{
	return (has_exact_ip(reader, event, misc) ? SAMPLE_EXACT_IP : 0) |
	       (ip >> 63 ? SAMPLE_IN_KERNEL : 0);
}

static bool is_guest(uint16_t misc)
{
	return (misc & PERF_RECORD_MISC_CPUMODE_MASK) >= PERF_RECORD_MISC_HYPERVISOR;
}

static void take_sample(struct record_reader *reader, const struct perf_event_info *event,
			const struct perf_record *record)
{
	struct perf_sample fields;

	if (!event_is_chosen(reader->header, &reader->choice, event)) {
		reader->other_samples++;
		return;
	}
	if (!perf_sample_parse(&event->attr, record->body, &fields)) {
		reader->damaged_records++;
		return;
	}
	struct happening happening = {
		.kind = HAPPENED_SAMPLE,
		.time_ns = fields.time_ns ?: reader->timeline->latest_ns + 1,
		.thread = { fields.tid, fields.pid },
		.chain = is_guest(record->misc) ? NULL : chain_of_sample(fields.callchain),
	};
	struct sample *sample = &happening.sample;

	*sample = (struct sample){
		.key.ip = fields.ip,
		.key.flags = flags_of(reader, event, record->misc, fields.ip),
		.weight = weight_of(reader, &event->attr, &fields),
		.physical_address = fields.physical_address,
		.cpu = fields.cpu,
	};
	set_access(reader, event, &fields, sample);
	if (reader->choice.keeps_stores_apart && sample->key.op == OP_STORE)
		sample->key.flags |= SAMPLE_APART;
	if (is_guest(record->misc))
		sample_set_guest(sample);
	else
		set_page_sizes(reader->header, &event->attr, &fields, &sample->key);
	if (reader->choice.unit == UNIT_FAULTS)
		sample_check_fetch(sample);
	/* The idle task uses no time of anyone's. */
	if (reader->choice.unit == UNIT_CPU_TIME && event->attr.sample_type & PERF_SAMPLE_TID &&
	    !fields.pid)
		free(happening.chain);
	else
		timeline_add(reader->timeline, &happening);
}

static const struct perf_event_info *chosen_event(const struct record_reader *reader)
{
	vec_each(event, &reader->header->events)
		if (event_is_chosen(reader->header, &reader->choice, event))
			return event;
	return NULL;
}

static void take_spe_record(struct record_reader *reader, const struct spe_record *record,
			    struct happening *happening, uint64_t period)
{
	const struct perf_header *header = reader->header;
	uint32_t cpu = happening->sample.cpu;

	happening->sample = spe_sample(record, perf_header_midr(header, cpu), period);
	happening->sample.cpu = cpu;
	happening->time_ns = record->timestamp && header->counter.multiplier
				     ? counter_clock_ns(&header->counter, record->timestamp)
				     : reader->timeline->latest_ns;
	if (record->address)
		happening->sample.key.page_miss = PAGE_MISS_NOT_RECORDED;
	if (record->has_tid)
		happening->thread.tid = record->tid;
	timeline_add(reader->timeline, happening);
}

static void take_trace(struct record_reader *reader, const struct perf_record *record)
{
	const struct perf_event_info *event = chosen_event(reader);
	struct spe_cursor cursor = { .bytes = record->trace.at, .size = record->trace.left };
	struct cursor body = record->body;
	struct spe_record spe;

	if (!event || reader->choice.source != SOURCE_SPE)
		return;
	cursor_slice(&body, 7, sizeof(uint32_t)); /* size, offset, reference and index */
	uint32_t tid = cursor_u32(&body), cpu = cursor_u32(&body);

	while (spe_next(&cursor, &spe)) {
		struct happening happening = {
			.kind = HAPPENED_TRACED_SAMPLE,
			.thread.tid = tid == NO_PID ? 0 : tid,
			.sample.cpu = cpu,
		};

		if (spe.is_access)
			take_spe_record(reader, &spe, &happening, event->attr.sample_period ?: 1);
	}
	reader->damaged_records += cursor.damaged_records;
}

static void take_file_identity(struct record_reader *reader, uint16_t misc, struct cursor *body,
			       struct recorded_mapping *mapping)
{
	struct cursor identity = cursor_slice(body, 3, sizeof(uint64_t));
	char text[BUILD_ID_TEXT_BYTES];

	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		struct cursor id = cursor_slice(&identity, (uint8_t)cursor_u32(&identity), 1);

		build_id_format(id.at, id.left, text);
		mapping->build_id = id.left ? names_add(&reader->header->names, text) : 0;
	} else {
		uint32_t major = cursor_u32(&identity), minor = cursor_u32(&identity);

		mapping->device = makedev(major, minor);
		mapping->inode = cursor_u64(&identity);
	}
	uint32_t protection = cursor_u32(body), flags = cursor_u32(body);

	mapping->flags |= area_flags_of(protection, flags);
}

static bool take_mapping(struct record_reader *reader, const struct perf_record *record,
			 struct cursor *body, struct recorded_mapping *mapping)
{
	*mapping = (struct recorded_mapping){ .start = cursor_u64(body) };
	mapping->end = mapping->start + cursor_u64(body);
	mapping->file_offset = cursor_u64(body);
	mapping->flags = record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : AREA_EXEC;
	if (record->type == PERF_RECORD_MMAP2)
		take_file_identity(reader, record->misc, body, mapping);
	scoped_free char *path = str_copy(cursor_peek_string(*body));

	body->failed |= !path;
	if (!path || is_guest(record->misc))
		return false;
	if (!strcmp(path, "[kernel.kallsyms]_text")) {
		reader->kernel_text = mapping->file_offset;
		reader->kernel_build_id = mapping->build_id;
	}
	mapping->path = names_add(&reader->header->names, area_name_of(path));
	return mapping->start < mapping->end && !(mapping->start >> 63);
}

static void take_task(const struct perf_record *record, struct cursor *body,
		      struct happening *happening)
{
	happening->kind = record->type == PERF_RECORD_FORK ? HAPPENED_FORK : HAPPENED_EXIT;
	happening->parent_pid = happening->thread.tid;
	happening->thread.tid = cursor_u32(body);
	/* perf announces the processes that were there before it as forks, at time 0. */
	if (!happening->time_ns || record->misc & PERF_RECORD_MISC_FORK_EXEC)
		happening->parent_pid = happening->thread.pid;
}

/* False if the record says nothing that we need. Most start with a pid and a tid. */
static bool take_announcement(struct record_reader *reader, const struct perf_record *record,
			      const struct perf_sample *trailer, struct cursor *body,
			      struct happening *happening)
{
	if (record->type == PERF_RECORD_DEFERRED_CHAIN) {
		happening->kind = HAPPENED_CHAIN;
		happening->thread = (struct thread_id){ trailer->tid, trailer->pid };
		happening->chain = chain_of_deferred(body);
		return happening->chain;
	}
	if (record->type != PERF_RECORD_SWITCH) {
		happening->thread.pid = cursor_u32(body);
		happening->thread.tid = cursor_u32(body);
	}
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		happening->kind = HAPPENED_MAP;
		return take_mapping(reader, record, body, &happening->mapping);
	case PERF_RECORD_COMM:
		happening->kind =
			record->misc & PERF_RECORD_MISC_COMM_EXEC ? HAPPENED_EXEC : HAPPENED_COMM;
		snprintf(happening->comm, sizeof(happening->comm), "%.15s",
			 cursor_peek_string(*body) ?: "");
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_task(record, body, happening);
		return true;
	default:
		happening->kind = HAPPENED_TURN;
		happening->cpu = trailer->cpu;
		return reader->header->has_spe &&
		       thread_of_turn(record->type, record->misc, record->body, trailer,
				      &happening->thread);
	}
}

static void take_other(struct record_reader *reader, const struct perf_event_info *event,
		       const struct perf_record *record)
{
	struct perf_sample trailer;
	struct cursor body = record->body;
	bool whole = perf_trailer_parse(&event->attr, body, &trailer);
	struct happening happening = {
		.time_ns = event->attr.sample_id_all && event->attr.sample_type & PERF_SAMPLE_TIME
				   ? trailer.time_ns
				   : reader->timeline->latest_ns + 1,
	};
	bool wanted = take_announcement(reader, record, &trailer, &body, &happening);

	reader->damaged_records += !whole || body.failed;
	if (whole && !body.failed && wanted && happening.thread.pid != NO_PID)
		timeline_add(reader->timeline, &happening);
	else
		free(happening.chain);
}

/* The records that perf makes up itself have id 0, and the layout of the first event. */
static const struct perf_event_info *event_of(const struct perf_header *header,
					      const struct perf_record *record)
{
	const struct perf_event_info *first = header->events.items;

	if (header->events.count < 2)
		return first;
	uint64_t id = perf_record_id(&first->attr, record->type, record->body);

	return perf_header_event(header, id)
		       ?: (id && record->type == PERF_RECORD_SAMPLE ? NULL : first);
}

static uint64_t word_at(struct cursor body, size_t index)
{
	cursor_slice(&body, index, sizeof(uint64_t));
	return cursor_u64(&body);
}

void record_reader_take(struct record_reader *reader, const struct perf_record *record)
{
	const struct perf_event_info *event = event_of(reader->header, record);

	if (!event) {
		reader->damaged_records++;
		return;
	}
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		take_sample(reader, event, record);
		break;
	case PERF_RECORD_TRACE:
		take_trace(reader, record);
		break;
	case PERF_RECORD_LOST:
		reader->lost_records += (uint32_t)word_at(record->body, 1);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		if (event_is_chosen(reader->header, &reader->choice, event))
			reader->lost_samples += (uint32_t)word_at(record->body, 0);
		break;
	case PERF_RECORD_AUX:
		reader->trace_gaps += !!(word_at(record->body, 2) & PERF_AUX_FLAG_TRUNCATED);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_DEFERRED_CHAIN:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_other(reader, event, record);
		break;
	default:
		break;
	}
}
