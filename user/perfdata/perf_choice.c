#include "perfdata/perf_choice.h"

#include <errno.h>

#include "arch/arch.h"

enum {
	INTEL_MEM_LOADS_AUX = 0x8203,
	POWER_MARKED = 1 << 8,
	NAMES_LISTED = 8,
};

static bool is_amd(const struct perf_header *header)
{
	return starts_with(names_text(&header->names, header->cpu_id), "AuthenticAMD");
}

bool event_is_ibs(const struct perf_header *header, const struct perf_event_info *event)
{
	/* AMD's core PMU hands its precise events to IBS. */
	return starts_with(perf_header_pmu(header, event->attr.type), "ibs_op") ||
	       (event->attr.precise_ip && event->attr.type != PERF_TYPE_SOFTWARE && is_amd(header));
}

static bool is_spe(const struct perf_header *header, const struct perf_event_info *event)
{
	const char *pmu = perf_header_pmu(header, event->attr.type);

	return header->has_spe &&
	       (pmu ? starts_with(pmu, "arm_spe") : event->attr.type >= PERF_TYPE_RAW);
}

/* These are precise with no precise_ip. */
static bool is_marked(const struct perf_header *header, const struct perf_event_attr *attr)
{
	const struct arch_ops *arch = arch_of(header->arch);

	return arch && arch->memory_source == SOURCE_MARKED && attr->type == PERF_TYPE_RAW &&
	       (attr->config & POWER_MARKED);
}

static enum event_kind software_kind(uint64_t config)
{
	switch (config) {
	case PERF_COUNT_SW_CPU_CLOCK:
		return KIND_CPU_CLOCK;
	case PERF_COUNT_SW_TASK_CLOCK:
		return KIND_TASK_CLOCK;
	case PERF_COUNT_SW_PAGE_FAULTS_MIN:
	case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
		return KIND_HANDLED_FAULTS;
	case PERF_COUNT_SW_PAGE_FAULTS:
		return KIND_ALL_FAULTS;
	case PERF_COUNT_SW_DUMMY:
		return KIND_SILENT;
	default:
		return KIND_OTHER;
	}
}

static enum event_kind kind_of(const struct perf_header *header,
			       const struct perf_event_info *event)
{
	const struct perf_event_attr *attr = &event->attr;
	const char *pmu = perf_header_pmu(header, attr->type);

	if (attr->type == PERF_TYPE_SOFTWARE)
		return software_kind(attr->config);
	if (attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT)
		return KIND_OTHER;
	/* On a hybrid CPU, the upper half names the PMU. */
	if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES)
		return KIND_CYCLES;
	if (is_spe(header, event) || event_is_ibs(header, event))
		return KIND_MEMORY;
	if (attr->config == INTEL_MEM_LOADS_AUX)
		return KIND_SILENT;
	/* Without precise_ip, a core PMU of x86 leaves the address and the source empty. */
	if (attr->sample_type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_ADDR) &&
	    (attr->precise_ip || is_marked(header, attr) ||
	     (attr->type >= PERF_TYPE_RAW && !starts_with(pmu, "cpu"))))
		return KIND_MEMORY;
	return attr->precise_ip >= 2 ? KIND_PRECISE : KIND_OTHER;
}

const char *event_name(const struct perf_header *header, const struct perf_event_info *event)
{
	static const char *const usual[] = {
		[KIND_MEMORY] = "memory",
		[KIND_CPU_CLOCK] = "cpu-clock",
		[KIND_TASK_CLOCK] = "task-clock",
		[KIND_CYCLES] = "cycles",
		[KIND_HANDLED_FAULTS] = "minor-faults",
		[KIND_ALL_FAULTS] = "page-faults",
		[KIND_SILENT] = "dummy",
	};

	return names_text(&header->names, event->name) ?: usual[kind_of(header, event)] ?: "unnamed";
}

static bool has_name(const struct perf_header *header, const struct perf_event_info *event,
		     const char *name)
{
	return !name || strstr(event_name(header, event), name);
}

/* But for modifiers, as in "instructions:u". */
static bool has_whole_name(const struct perf_header *header, const struct perf_event_info *event,
			   const char *name)
{
	const char *own = event_name(header, event);

	return name && starts_with(own, name) && strchr(":/", own[strlen(name)]);
}

static bool fits_name(const struct perf_header *header, const struct event_choice *choice,
		      const struct perf_event_info *event)
{
	return (choice->is_whole_name ? has_whole_name : has_name)(header, event, choice->name);
}

/* On a hybrid CPU, the upper half of a generic event's config names the PMU. */
static bool counts_the_same(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	bool is_generic = a->type == PERF_TYPE_HARDWARE || a->type == PERF_TYPE_HW_CACHE;

	return a->type == b->type &&
	       (is_generic ? (uint32_t)a->config == (uint32_t)b->config : a->config == b->config);
}

bool event_is_chosen(const struct perf_header *header, const struct event_choice *choice,
		     const struct perf_event_info *event)
{
	return kind_of(header, event) == choice->kind && fits_name(header, choice, event) &&
	       (choice->kind != KIND_OTHER ||
		counts_the_same(&header->events.items[choice->first].attr, &event->attr));
}

bool event_counts_stores(const struct perf_header *header, const struct perf_event_info *event)
{
	return has_name(header, event, "mem-stores");
}

/* IBS and SPE pick among all operations. Where events have no telling names, two may be enough. */
static void place_stores(const struct perf_header *header, struct event_choice *choice)
{
	size_t all = 0, for_stores = 0;

	if (choice->unit != UNIT_ACCESSES || choice->source == SOURCE_IBS ||
	    choice->source == SOURCE_SPE)
		return;
	vec_each(event, &header->events) {
		if (!event_is_chosen(header, choice, event))
			continue;
		all++;
		for_stores += !!strcasestr(event_name(header, event), "store");
	}
	choice->is_of_stores = for_stores == all;
	choice->keeps_stores_apart = all > 1 && for_stores < all;
}

static enum source memory_source_of(const struct perf_header *header,
				    const struct perf_event_info *event)
{
	const struct arch_ops *arch = arch_of(header->arch);

	if (header->has_spe)
		return SOURCE_SPE;
	if (event_is_ibs(header, event) || is_amd(header))
		return SOURCE_IBS;
	/* A file that was cut short names no architecture. */
	return arch ? arch->memory_source : SOURCE_PEBS;
}

static void describe_choice(const struct perf_header *header, const struct perf_event_info *event,
			    struct event_choice *choice)
{
	if (choice->kind == KIND_MEMORY || choice->kind == KIND_PRECISE) {
		choice->source = memory_source_of(header, event);
		choice->unit = UNIT_ACCESSES;
	} else if (choice->kind == KIND_HANDLED_FAULTS || choice->kind == KIND_ALL_FAULTS) {
		choice->source = SOURCE_FAULTS;
		choice->unit = UNIT_FAULTS;
	} else if (choice->kind == KIND_OTHER) {
		choice->unit = UNIT_EVENTS;
		choice->has_skid = !event->attr.precise_ip &&
				   event->attr.type != PERF_TYPE_SOFTWARE &&
				   event->attr.type != PERF_TYPE_TRACEPOINT &&
				   event->attr.type != PERF_TYPE_BREAKPOINT;
	} else {
		choice->source = SOURCE_TIMER;
		choice->unit = UNIT_CPU_TIME;
	}
}

int choose_events(const struct perf_header *header, const char *name, struct event_choice *choice)
{
	enum event_kind limit = name ? KIND_SILENT : KIND_PRECISE;
	const struct perf_event_info *best = NULL;

	*choice = (struct event_choice){ .kind = KIND_SILENT, .name = name };
	vec_each(event, &header->events)
		choice->is_whole_name |= has_whole_name(header, event, name);
	vec_each(event, &header->events) {
		enum event_kind kind = kind_of(header, event);

		if (kind < limit && fits_name(header, choice, event)) {
			limit = kind;
			best = event;
		}
	}
	if (!best)
		return -ENOENT;
	choice->kind = limit;
	choice->first = best - header->events.items;
	describe_choice(header, best, choice);
	place_stores(header, choice);
	return 0;
}

char *other_event_names(const struct perf_header *header, const struct event_choice *choice)
{
	char *names = NULL;
	int listed = 0;

	vec_each(event, &header->events) {
		if (kind_of(header, event) == KIND_SILENT ||
		    event_is_chosen(header, choice, event) || listed++ >= NAMES_LISTED)
			continue;
		char *longer = str_format("%s%s%s", names ?: "", names ? ", " : "",
					  event_name(header, event));

		free(names);
		names = longer;
	}
	return names;
}
