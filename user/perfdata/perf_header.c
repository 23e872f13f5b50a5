#include "perfdata/perf_header.h"

#include <sys/utsname.h>

#include "arch/arch.h"
#include "util/build_id.h"
#include "util/cpus.h"

enum {
	BUILD_ID_BYTES = 20,
	MISC_BUILD_ID_SIZE = 1 << 15,
	TRACE_ARM_SPE = 4,
	SPE_FIRST_VERSION_WORDS = 2,
	EVENT_LIMIT = 65536,
};

/* A record of each of the header's tables. */
struct association {
	uint64_t key;
	uint64_t value;
};

static void associate(struct table *table, uint64_t key, uint64_t value)
{
	((struct association *)table_put(table, &key, NULL))->value = value;
}

static uint64_t associated(const struct table *table, uint64_t key)
{
	const struct association *found = table_find(table, &key);

	return found ? found->value : 0;
}

void perf_header_init(struct perf_header *header)
{
	*header = (struct perf_header){ 0 };
	header->event_ids = header->build_ids = header->pmu_names =
		TABLE(struct association, value);
}

void perf_header_deinit(struct perf_header *header)
{
	names_clear(&header->names);
	vec_free(&header->events);
	vec_free(&header->midrs);
	table_clear(&header->event_ids);
	table_clear(&header->build_ids);
	table_clear(&header->pmu_names);
	free(header->cpu_nodes);
}

void perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
	struct perf_event_info event = { 0 };

	if (attr.left < PERF_ATTR_SIZE_VER0 || header->events.count == EVENT_LIMIT)
		return;
	memcpy(&event.attr, attr.at,
	       attr.left < sizeof(event.attr) ? attr.left : sizeof(event.attr));
	vec_push(&header->events, event);
	while (ids.left >= sizeof(uint64_t))
		associate(&header->event_ids, cursor_u64(&ids), header->events.count);
}

const struct perf_event_info *perf_header_event(const struct perf_header *header, uint64_t id)
{
	uint64_t number = associated(&header->event_ids, id);

	return number ? &header->events.items[number - 1] : NULL;
}

const char *perf_header_build_id(const struct perf_header *header, const char *path)
{
	name_id name = names_find(&header->names, path);

	return names_text(&header->names, associated(&header->build_ids, name));
}

const char *perf_header_pmu(const struct perf_header *header, uint32_t type)
{
	return names_text(&header->names, associated(&header->pmu_names, type));
}

bool perf_header_is_of_running_release(const struct perf_header *header)
{
	const char *release = names_text(&header->names, header->kernel);
	struct utsname system;

	return release && !uname(&system) && !strcmp(release, system.release);
}

uint64_t perf_header_midr(const struct perf_header *header, uint32_t cpu)
{
	if (cpu < header->midrs.count && header->midrs.items[cpu])
		return header->midrs.items[cpu];
	/* Older files, and traces of a thread, have only the first CPU's. */
	return header->cpu_id ? strtoull(names_text(&header->names, header->cpu_id), NULL, 16) : 0;
}

void perf_header_add_build_id(struct perf_header *header, uint16_t misc, struct cursor body)
{
	char text[BUILD_ID_TEXT_BYTES];

	cursor_u32(&body); /* pid */
	struct cursor id = cursor_slice(&body, BUILD_ID_BYTES, 1);
	uint8_t stated_bytes = cursor_u32(&body);
	const char *path = cursor_peek_string(body);

	if (!path)
		return;
	if (misc & MISC_BUILD_ID_SIZE && stated_bytes < id.left)
		id.left = stated_bytes;
	/* Before sizes were stated, a shorter id was padded with zeros. */
	while (!(misc & MISC_BUILD_ID_SIZE) && id.left && !memcmp(id.at + id.left - 4, "\0\0\0", 4))
		id.left -= 4;
	build_id_format(id.at, id.left, text);
	if (id.left)
		associate(&header->build_ids, names_add(&header->names, path),
			  names_add(&header->names, text));
}

static void add_build_ids(struct perf_header *header, struct cursor data)
{
	while (data.left) {
		cursor_u32(&data); /* type */
		uint16_t misc = cursor_number(&data, sizeof(misc));
		uint16_t size = cursor_number(&data, sizeof(size));

		perf_header_add_build_id(
			header, misc,
			cursor_slice(&data, size - sizeof(struct perf_event_header), 1));
	}
}

static const char *take_text(struct cursor *data)
{
	return cursor_peek_string(cursor_slice(data, cursor_u32(data), 1));
}

static name_id take_name(struct perf_header *header, struct cursor *data)
{
	return names_add(&header->names, take_text(data));
}

static void add_event_names(struct perf_header *header, struct cursor data)
{
	uint32_t count = cursor_u32(&data), attr_bytes = cursor_u32(&data);

	for (uint32_t i = 0; i < count && i < header->events.count; i++) {
		cursor_take(&data, attr_bytes);
		uint32_t id_count = cursor_u32(&data);

		header->events.items[i].name = take_name(header, &data);
		cursor_slice(&data, id_count, sizeof(uint64_t));
	}
}

static void add_pmu_names(struct perf_header *header, struct cursor data)
{
	for (uint32_t left = cursor_u32(&data); left && data.left; left--) {
		uint32_t type = cursor_u32(&data);

		associate(&header->pmu_names, type, take_name(header, &data));
	}
}

static void add_nodes(struct perf_header *header, struct cursor data)
{
	uint32_t count = cursor_u32(&data);

	if (!header->cpu_nodes)
		header->cpu_nodes = mem_alloc(CPU_LIMIT, sizeof(*header->cpu_nodes));
	for (header->nodes = 0; header->nodes < count && header->nodes < CPU_LIMIT && data.left;
	     header->nodes++) {
		uint32_t node = cursor_u32(&data);
		struct cpu_set cpus = { 0 };

		cursor_slice(&data, 2, sizeof(uint64_t)); /* its memory */
		cpu_set_parse(&cpus, take_text(&data) ?: "");
		cpu_nodes_set(header->cpu_nodes, &cpus, node);
	}
}

static void add_clock(struct perf_header *header, struct cursor data)
{
	cursor_slice(&data, 2, sizeof(uint32_t)); /* version and clock */
	uint64_t unix_ns = cursor_u64(&data), clock_ns = cursor_u64(&data);

	header->clock_to_unix_ns = data.failed ? 0 : unix_ns - clock_ns;
}

void perf_header_add_feature(struct perf_header *header, enum perf_feature feature,
			     struct cursor data)
{
	switch (feature) {
	case FEATURE_BUILD_ID:
		add_build_ids(header, data);
		break;
	case FEATURE_HOSTNAME:
		header->host = take_name(header, &data);
		break;
	case FEATURE_OS_RELEASE:
		header->kernel = take_name(header, &data);
		break;
	case FEATURE_ARCH:
		header->arch = arch_named(take_text(&data) ?: "");
		break;
	case FEATURE_CPU_COUNT:
		cursor_u32(&data); /* those that could be online */
		header->cpus = cursor_u32(&data);
		break;
	case FEATURE_CPU_MODEL:
		header->cpu_model = take_name(header, &data);
		break;
	case FEATURE_CPU_ID:
		header->cpu_id = take_name(header, &data);
		break;
	case FEATURE_EVENT_NAMES:
		add_event_names(header, data);
		break;
	case FEATURE_NUMA:
		add_nodes(header, data);
		break;
	case FEATURE_PMU_NAMES:
		add_pmu_names(header, data);
		break;
	case FEATURE_CLOCK:
		add_clock(header, data);
		break;
	default:
		break;
	}
}

void perf_header_add_time_conversion(struct perf_header *header, struct cursor body)
{
	struct counter_clock *counter = &header->counter;

	counter->shift = cursor_u64(&body);
	counter->multiplier = cursor_u64(&body);
	counter->zero_ns = cursor_u64(&body);
	counter->base_ticks = cursor_u64(&body);
	counter->mask = cursor_u64(&body);
	cursor_number(&body,
		      1); /* whether `zero_ns` is valid, which it is if the record is there */
	counter->wraps = cursor_number(&body, 1);
}

void perf_header_add_trace_info(struct perf_header *header, struct cursor body)
{
	if ((uint32_t)cursor_u64(&body) != TRACE_ARM_SPE)
		return;
	header->has_spe = true;
	if (body.left == SPE_FIRST_VERSION_WORDS * sizeof(uint64_t))
		return;
	struct cursor start = body;

	cursor_u64(&start); /* version */
	cursor_slice(&body, cursor_u64(&start), sizeof(uint64_t));
	while (body.left) {
		cursor_u64(&body); /* magic */
		uint64_t cpu = cursor_u64(&body);
		struct cursor parameters = cursor_slice(&body, cursor_u64(&body), sizeof(uint64_t));

		if (cpu >= CPU_LIMIT)
			continue;
		while (header->midrs.count <= cpu)
			vec_push(&header->midrs, 0);
		header->midrs.items[cpu] = cursor_u64(&parameters);
	}
}
