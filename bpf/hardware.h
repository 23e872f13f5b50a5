/* The sources pebs, ibs and marked: the PMU gives the address, the data's source, and the latency.
 */
#pragma once

#include "count.h"
#include "memory_sample.h"
#include "page_sizes.h"

/* The kernel's PERF_SAMPLE_* bits. */
enum {
	FILLED_IP = 1 << 0,
	FILLED_ADDRESS = 1 << 3,
	FILLED_RAW = 1 << 10,
	FILLED_WEIGHT = 1 << 14 | 1 << 24,
	FILLED_DATA_SOURCE = 1 << 15,
	FILLED_PHYSICAL_ADDRESS = 1 << 19,
};

enum {
	TASK_RUNS_GUEST = 1 << 0, /* PF_VCPU */
};

/* Kernels with no sample_flags start these members at "none", and leave all others as they were. */
static __always_inline __u64 trusted_fields(struct perf_sample_data *data)
{
	if (bpf_core_field_exists(data->sample_flags))
		return filled_fields(data);
	return FILLED_ADDRESS | FILLED_RAW | FILLED_WEIGHT | FILLED_DATA_SOURCE;
}

/* The weight was a number, and is now a union. Both start with the latency. */
static __always_inline __u32 latency_of(struct perf_sample_data *data)
{
	struct perf_sample_data___plain_weight *old = (void *)data;

	if (bpf_core_field_exists(old->weight))
		return BPF_CORE_READ(old, weight);
	return BPF_CORE_READ(data, weight.full);
}

static __always_inline void read_ibs(struct perf_sample_data *data, struct pmu_report *report)
{
	struct perf_raw_record *raw = BPF_CORE_READ(data, raw);

	report->has_ibs = raw && BPF_CORE_READ(raw, frag.size) >= IBS_RAW_BYTES &&
			  !bpf_probe_read_kernel(&report->ibs.capabilities, IBS_RAW_BYTES,
						 BPF_CORE_READ(raw, frag.data));
}

static __always_inline bool is_store_event(struct event_context *context)
{
	struct bpf_perf_event_data_kern *kernel = (void *)context;

	return BPF_CORE_READ(kernel, event, attr.clockid) == STORE_EVENT_TAG;
}

static __always_inline void read_report(struct event_context *context, struct task_struct *task,
					struct pmu_report *report)
{
	struct perf_sample_data *data = sample_data_of(context);
	__u64 filled = trusted_fields(data);

	__builtin_memset(report, 0, sizeof(*report));
	report->exact_ip = options.reads_marked || has_exact_ip(context);
	report->of_store_event = is_store_event(context);
	/* IBS cannot exclude guests. */
	report->in_guest = options.reads_ibs && BPF_CORE_READ(task, flags) & TASK_RUNS_GUEST;
	if (filled & FILLED_ADDRESS)
		report->address = BPF_CORE_READ(data, addr);
	if (filled & FILLED_DATA_SOURCE)
		report->data_source = BPF_CORE_READ(data, data_src.val);
	if (filled & FILLED_WEIGHT)
		report->latency_cycles = latency_of(data);
	if (filled & FILLED_PHYSICAL_ADDRESS)
		report->physical_address = BPF_CORE_READ(data, phys_addr);
	if (options.reads_ibs && filled & FILLED_RAW)
		read_ibs(data, report);
}

static __always_inline void apply_report(const struct pmu_report *report, struct sample *sample)
{
	/* PEBS before Haswell can fail to find the exact IP, and then gives the next one. */
	if (report->exact_ip || report->has_ibs)
		sample->key.flags |= SAMPLE_EXACT_IP;
	if (report->of_store_event)
		sample->key.flags |= SAMPLE_APART;
	sample->physical_address = report->physical_address;
	if (report->has_ibs)
		sample_set_ibs(sample, &report->ibs, options.ibs_quirks, report->data_source);
	else
		sample_set_access(sample,
				  report->of_store_event ? data_source_of_store(report->data_source)
							 : report->data_source,
				  report->address, report->latency_cycles);
	if (options.reads_marked)
		sample_set_marked(sample);
	if (report->in_guest)
		sample_set_guest(sample);
}

static __always_inline bool begin_access(struct sampling *run, __u64 ip, __u64 period)
{
	if (!begin_sample(run, ip, period))
		return false;
	if (!options.pmu_is_beside)
		return true;
	run->sample->key.flags |= SAMPLE_BESIDE;
	run->counted = array_at(&counters, COUNTERS_BESIDE + run->generation);
	return run->counted;
}

/* A marked instruction ended some time before its interrupt. Before Linux 6.3 its IP is unknown. */
static __always_inline __u64 ip_of_access(struct event_context *context)
{
	if (!options.reads_marked)
		return context->ip;
	struct perf_sample_data *data = sample_data_of(context);

	return filled_fields(data) & FILLED_IP ? BPF_CORE_READ(data, ip) : 0;
}

SEC("perf_event")
int on_access(struct event_context *context)
{
	__u64 ip = ip_of_access(context);
	struct sampling run;

	if ((options.user_only && in_kernel(ip)) || !begin_access(&run, ip, context->period))
		return 0;
	read_report(context, run.task.task, &run.workspace->report);
	apply_report(&run.workspace->report, run.sample);
	/* Without its own IP, a sample has no code page and no stack. */
	if (!run.sample->key.ip && run.sample->key.address_quality)
		find_data_page(run.task.pgd, run.sample);
	else if (run.sample->key.ip)
		find_page_sizes(context, run.task.pgd, run.sample);
	if (!run.sample->key.ip || add_stack(context, &run, STACK_AFTER_PMU, RING_SAMPLE, false))
		count_sample(&run);
	return 0;
}

struct fed_access fed_access = {};

/* Counts an access of the caller's as if a PMU had reported it. Only tests load this. */
SEC("raw_tp")
int feed_access(void *context __attribute__((unused)))
{
	struct sampling run;

	if (!begin_access(&run, fed_access.ip, fed_access.period))
		return -ESRCH;
	run.sample->tid = fed_access.tid;
	run.sample->cpu = fed_access.cpu;
	apply_report(&fed_access.report, run.sample);
	if (run.sample->key.address_quality)
		find_data_page(run.task.pgd, run.sample);
	count_sample(&run);
	return 0;
}
