/*
 * The real collector with no PMU: accesses are fed to the BPF counting code, and a written trace to
 * SPE's reader. Both are about this program's own code and memory.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <bpf/bpf.h>
#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "collect/collector_internal.h"
#include "collect/privileges.h"
#include "profile/pmu.h"
#include "recorded_words.h"
#include "source/selection.h"
#include "sysfs_fixture.h"
#include "util/clock.h"
#include "worker/worker.h"

#define CASE(name) static void name(void **state __attribute__((unused)))
#define LOCAL_HITM 0x51808842
#define L1_STORE 0x1e05080144
#define RAM_LOAD (DATA_OP_LOAD | DATA_HIT_IN(RAM) | DATA_TLB_MISS)
#define L2_LOAD (DATA_OP_LOAD | DATA_HIT_IN(L2) | DATA_TLB_HIT)

enum {
	FLOOD_LINES = 20000,
	RING_BYTES = 4096,
};

struct pair {
	long first, second;
};

static struct pair pair __attribute__((aligned(128))) = { 1, 2 };
static struct collector_options options;
static struct collector *collector;
static struct profile *profile;
static enum source source_beside;
static bool adds_broken_event, breaks_pmu_program;
static uint32_t map_entries;

extern const char the_load[];

__attribute__((noinline, used, no_sanitize("address", "undefined"))) static long
read_second(const struct pair *from)
{
	__asm__ volatile("the_load:" ::: "memory");
	return from->second;
}

/* Takes the place of the product's: a real plan, without the events that need a PMU. */
int source_choose(const struct source_request *request, struct sampling_plan *plan)
{
	struct event_plan *pmu = request->adds_pmu ? &plan->beside : &plan->main;
	struct source_request named = *request;
	size_t kept = 0;

	named.source = request->source ?: source_beside;
	int error = plan_for(named.source == SOURCE_SPE	     ? "neoverse"
			     : named.source == SOURCE_MARKED ? "power10"
							     : "skylake",
			     named, false, pmu);

	if (request->adds_pmu)
		plan_software_events(request, &plan->main);
	vec_each(event, &pmu->events)
		if (event->attr.type == PERF_TYPE_SOFTWARE)
			pmu->events.items[kept++] = *event;
	pmu->events.count = kept;
	if (adds_broken_event)
		vec_push(&pmu->events, { "broken", .attr = { PERF_TYPE_SOFTWARE, .config = 200 } });
	return error;
}

/* Stands before libbpf's. As a socket filter, the PMU's program does not pass the verifier. */
int bpf_object__load_skeleton(struct bpf_object_skeleton *skeleton)
{
	typeof(bpf_object__load_skeleton) *load = dlsym(RTLD_NEXT, __func__);

	if (breaks_pmu_program)
		bpf_program__set_type(bpf_object__find_program_by_name(*skeleton->obj, "on_access"),
				      BPF_PROG_TYPE_SOCKET_FILTER);
	return load(skeleton);
}

static void start_with(struct source_request request)
{
	if (privileges_problem()) {
		print_message("%s\n", privileges_problem());
		skip();
	}
	options = (struct collector_options){ .source = request,
					      .map_entries = map_entries,
					      .takes_fed_accesses = true };
	vec_push(&options.targets.pids, getpid());
	assert_int_equal(collector_start(&options, &collector), 0);
}

static void start(enum source source)
{
	start_with((struct source_request){ .source = source });
}

static void start_beside(enum source source)
{
	source_beside = source;
	start_with((struct source_request){ .adds_pmu = true, .user_only = true });
}

static void finish(void)
{
	struct tally *tally;

	profile_destroy(profile);
	assert_int_equal(collector_cut(collector, &tally), 0);
	profile = tally_name(tally, collector_symbolizer(collector));
	tally_destroy(tally);
	collector_destroy(collector);
	vec_free(&options.targets.pids);
}

static void feed(struct pmu_report report, uint64_t period, uint32_t thread)
{
	report.exact_ip = true;
	collector->sampler.bpf->bss->fed_access = (struct fed_access){
		.ip = (uintptr_t)the_load,
		.period = period,
		.tid = 100 + thread,
		.cpu = thread,
		.report = report,
	};
	assert_int_equal(sampler_run(collector->sampler.bpf->progs.feed_access, 0, 0), 0);
}

static struct totals totals_of(enum access_op op, const struct memory_source *memory)
{
	struct totals totals = { 0 };

	table_each(struct profile_row, row, &profile->rows)
		if (row->facts.op == op &&
		    (!memory || !memcmp(memory, &row->facts.memory, sizeof(*memory))))
			totals_add(&totals, &row->totals);
	return totals;
}

static void assert_names_the_load(const struct profile_row *row, enum page_size_from from)
{
	const struct profile_site *site = table_at(&profile->sites, row->site);

	assert_string_equal(profile_text(profile, site->symbol), "read_second");
	assert_int_equal(site->kind, SITE_EXACT);

	assert_string_equal(profile_text(profile, site->field), "second");
	assert_int_equal(1 << row->facts.page_shift, getpagesize());
	assert_int_equal(row->facts.page_size_from, from);
}

/* Each word has a period of its own bit, so a weight tells exactly which words a row holds. */
CASE(recorded_words_come_out_in_the_right_rows)
{
	start(SOURCE_PEBS);
	for (size_t i = 0; i < ARRAY_SIZE(recorded_words); i++)
		if (recorded_words[i].op)
			feed((struct pmu_report){ .data_source = recorded_words[i].word,
						  .address = (uintptr_t)&pair.second,
						  .latency_cycles = 50 },
			     1ULL << i, 0);
	finish();
	for (size_t i = 0; i < ARRAY_SIZE(recorded_words); i++) {
		struct totals totals = totals_of(recorded_words[i].op, &recorded_words[i].memory);

		assert_int_equal(totals.weight >> i & 1, recorded_words[i].op != OP_UNKNOWN);
		assert_int_equal(totals.latency_cycles, 50 * totals.samples);
	}
	assert_int_equal(profile->runs.items[0].in_bpf, ARRAY_SIZE(recorded_words) - 1);
	table_each(struct profile_row, row, &profile->rows)
		assert_names_the_load(row, PAGE_FROM_WALK);
}

CASE(raw_ibs_records_need_nothing_from_the_kernel)
{
	const uint64_t load_from_ram_in_2m_entry = 200ULL << 32 | 0x120091;
	struct pmu_report report = { .has_ibs = true, .address = 0xdead };

	start(SOURCE_PEBS);
	feed(report, 7, 0);
	report.ibs.registers = (struct ibs_registers){ .data2 = 3,
						       .data3 = load_from_ram_in_2m_entry,
						       .address = (uintptr_t)&pair.second };
	feed(report, 7, 0);
	finish();
	assert_true(totals_of(OP_NONE, NULL).samples == 1 && !totals_of(OP_NONE, NULL).weight);
	assert_int_equal(totals_of(OP_LOAD, NULL).latency_cycles, 200);
	table_each(struct profile_row, row, &profile->rows) {
		if (row->facts.op == OP_NONE)
			continue;
		assert_names_the_load(row, PAGE_FROM_WALK);
		assert_true(row->facts.tlb_page_shift == 21 &&
			    row->facts.memory.level == LEVEL_RAM);
	}
}

CASE(ibs_times_the_refill_of_the_tlb)
{
	const uint64_t walked = IBS_LOAD | IBS_L1_MISS | IBS_L1_TLB_MISS | IBS_L2_TLB_MISS;
	struct pmu_report report = { .has_ibs = true };

	start(SOURCE_PEBS);
	report.ibs.registers = (struct ibs_registers){ .data3 = 90ULL << 48 | 210ULL << 32 |
								walked | IBS_ADDRESS_VALID,
						       .address = (uintptr_t)&pair.second };
	feed(report, 7, 0);
	finish();
	struct tlb_cycles cycles = { 0 };

	table_each(struct profile_region, region, &profile->regions)
		tlb_cycles_add(&cycles, &region->tlb_cycles);
	assert_memory_equal(&cycles, (&(struct tlb_cycles){ 300, 300, 300, 90 }), sizeof(cycles));
}

CASE(a_guests_access_is_not_taken_for_ours)
{
	start(SOURCE_PEBS);
	feed((struct pmu_report){ RAM_LOAD, (uintptr_t)&pair.second, .in_guest = true }, 7, 0);
	finish();
	const struct profile_row *row = table_at(&profile->rows, 1);
	const struct profile_site *site = table_at(&profile->sites, row->site);

	assert_true(!site->symbol && !row->mapping && !row->facts.page_shift);
	assert_int_equal(row->facts.page_miss, PAGE_MISS_GUEST);
	assert_int_equal(profile->regions.count, 0);
}

CASE(the_store_event_gives_stores_that_are_weighed_apart)
{
	start(SOURCE_PEBS);
	feed((struct pmu_report){ RAM_LOAD, .address = (uintptr_t)&pair.second }, 7, 0);
	/* As Linux 6.1 marks the stores of E-cores. */
	feed((struct pmu_report){ L2_LOAD, (uintptr_t)&pair.first, .of_store_event = true }, 9000,
	     0);
	finish();
	assert_int_equal(totals_of(OP_LOAD, NULL).weight, 7);
	assert_int_equal(totals_of(OP_STORE, NULL).weight, 0);
	profile_choose_samples(profile, CHOOSE_STORES);
	assert_int_equal(totals_of(OP_STORE, NULL).weight, 9000);
}

static const char *source_note(void)
{
	return profile_text(profile, profile->runs.items[0].source_note) ?: "";
}

/* A pipe stands in for an event that ran for some of the time. */
static void finish_with_a_load(uint64_t running_percent)
{
	const uint64_t count_enabled_running[] = { 1, 100, running_percent };
	int ends[2];

	assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
	assert_true(write(ends[1], count_enabled_running, sizeof(count_enabled_running)) > 0);
	vec_push(&collector->events.cpus[0].samplers, { ends[0], .is_timed = true });
	feed((struct pmu_report){ RAM_LOAD, .address = (uintptr_t)&pair.second }, 100, 0);
	finish();
	close(ends[1]);
}

CASE(weights_make_up_for_a_shared_pmu)
{
	start(SOURCE_PEBS);
	finish_with_a_load(25);
	assert_int_equal(totals_of(OP_LOAD, NULL).weight, 400);
	assert_non_null(strstr(source_note(), "had the PMU for 75%"));
}

CASE(our_own_store_event_is_no_other_profiler)
{
	start(SOURCE_MARKED);
	finish_with_a_load(50);
	assert_int_equal(totals_of(OP_LOAD, NULL).weight, 200);
	assert_null(strstr(source_note(), "another profiler"));
}

CASE(a_marked_access_is_not_known_to_be_unlocked)
{
	struct memory_source only_level = { LEVEL_L2, ANSWER_YES, .remote = ANSWER_NO };

	start(SOURCE_MARKED);
	feed((struct pmu_report){ .data_source = DATA_OP_LOAD | DATA_HIT_IN(L2) }, 7, 0);
	finish();
	assert_int_equal(totals_of(OP_LOAD, &only_level).weight, 7);
}

CASE(beside_the_timer_a_pmu_adds_columns_and_no_time)
{
	struct pmu_report slow = { RAM_LOAD, (uintptr_t)&pair.second, .latency_cycles = 700 };
	struct pmu_report fast = { L2_LOAD, (uintptr_t)&pair.second, .latency_cycles = 100 };
	uint64_t time_ns = 0;

	start_beside(SOURCE_PEBS);
	while (collector_samples(collector) < 200) {
		for (int i = 0; i < 10000000; i++)
			(void)read_second(&pair);
		assert_int_equal(collector_service(collector), 0);
	}
	feed(slow, 3000, 0);
	feed(fast, 1000, 0);
	finish();
	const struct profile_run *run = profile->runs.items;

	table_each(struct profile_row, row, &profile->rows) {
		assert_int_equal(row->facts.memory.level, LEVEL_UNKNOWN);
		time_ns += row->totals.weight;
	}
	assert_true(run->unit == UNIT_CPU_TIME && run->pmu.source == SOURCE_PEBS);
	assert_int_equal(time_ns, run->taken * (NS_PER_SECOND / run->frequency_hz));
	assert_true(run->pmu.counts.taken == 2 && run->pmu.counts.in_bpf == 2);
	table_each(struct profile_row, row, &profile->pmu_rows)
		assert_names_the_load(row, PAGE_FROM_WALK);
	table_each(struct profile_region, region, &profile->regions)
		if (region->kind == REGION_DATA &&
		    (uintptr_t)&pair - region->start < run->pmd_page_bytes)
			assert_true(region->tlb_cycles.all == 800 &&
				    region->tlb_cycles.missed == 700);
	profile_choose_samples(profile, CHOOSE_PMU);
	assert_true(run->unit == UNIT_ACCESSES && run->source == SOURCE_PEBS && run->taken == 2);
	assert_int_equal(totals_of(OP_LOAD, NULL).weight, 4000);
	assert_int_equal(totals_of(OP_LOAD, NULL).latency_cycles, 800);
}

static void assert_timer_goes_on(bool *fault, const char *cause)
{
	*fault = true;
	start_beside(SOURCE_PEBS);
	*fault = false;
	while (!collector_samples(collector))
		assert_int_equal(collector_service(collector), 0);
	finish();
	assert_true(profile->runs.items[0].source == SOURCE_TIMER && profile->rows.count);
	assert_int_equal(profile->runs.items[0].pmu.source, 0);
	assert_non_null(strstr(source_note(), cause));
}

CASE(the_timer_goes_on_when_a_pmu_fails_after_its_trial)
{
	assert_timer_goes_on(&adds_broken_event, "broken does not open");
	assert_timer_goes_on(&breaks_pmu_program, "BPF program does not load");
}

/* The kernel's limit is the machine's, so the timer's rate rises past it instead. */
CASE(a_timer_that_the_kernel_has_slowed_is_noted)
{
	start_beside(SOURCE_PEBS);
	collector->plan.main.frequency_hz = UINT32_MAX;
	finish();
	assert_non_null(strstr(source_note(), "samples are missing"));
}

CASE(a_pmu_leaves_the_timer_room_for_its_regions)
{
	const size_t regions = 64, step_bytes = machine_pmd_bytes();
	char *memory = mmap(NULL, regions * step_bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct region_key key = { 0 };
	size_t used = 0;

	madvise(memory, regions * step_bytes, MADV_NOHUGEPAGE);
	map_entries = 2 * regions;
	start_beside(SOURCE_PEBS);
	map_entries = 0;
	collector_stop(collector);
	for (char *at = memory; at < memory + regions * step_bytes; at += step_bytes) {
		*at = 1;
		feed((struct pmu_report){ RAM_LOAD, .address = (uintptr_t)at }, 1, 0);
	}
	while (!bpf_map_get_next_key(bpf_map__fd(collector->sampler.bpf->maps.regions_0), &key,
				     &key))
		used++;
	finish();
	munmap(memory, regions * step_bytes);
	assert_in_range(used, 1, regions * 3 / 4);
	assert_int_equal(profile->runs.items[0].pmu.counts.in_bpf, regions);
}

/* In an NMI the ring also refuses a record while another CPU writes one. */
CASE(a_process_is_announced_again_if_the_ring_refused_it)
{
	struct pmu_report load = { RAM_LOAD, .address = (uintptr_t)&pair.second };

	start(SOURCE_PEBS);
	feed(load, 1, 0);
	struct process_slot *slot = &collector->sampler.processes[getpid() % PROCESS_SLOTS];
	uint32_t announced = slot->instance;

	for (size_t i =
		     bpf_map__max_entries(collector->sampler.bpf->maps.ring) / SHORT_RECORD_BYTES;
	     i; i--) {
		slot->instance = ~announced;
		feed(load, 1, 0);
	}
	assert_int_not_equal(slot->instance, announced);
	ring_handle(&collector->ring);
	feed(load, 1, 0);
	assert_int_equal(slot->instance, announced);
	finish();
}

static void feed_flood(uint64_t *next_address)
{
	for (int i = 0; i < FLOOD_LINES / 200; i++)
		feed((struct pmu_report){ .data_source = LOCAL_HITM,
					  .address = *next_address += 128 },
		     1, 0);
}

/* The hot line comes only when the cold ones have had every chance to fill the map. */
CASE(a_flood_of_cold_lines_leaves_room_for_a_hot_one)
{
	uint64_t cold = 1ULL << 40, hot_samples = 0, all_samples = 0;

	start(SOURCE_PEBS);
	for (int i = 0; i < 200; i++) {
		feed_flood(&cold);
		if (i < 100)
			continue;
		feed((struct pmu_report){ .data_source = LOCAL_HITM,
					  .address = (uintptr_t)&pair.second },
		     1, 0);
		feed((struct pmu_report){ .data_source = L1_STORE,
					  .address = (uintptr_t)&pair.first },
		     1, 1);
	}
	finish();
	table_each(struct profile_line_access, access, &profile->line_accesses) {
		all_samples += access->totals.samples;
		hot_samples += access->address - (uintptr_t)&pair < sizeof(pair)
				       ? access->totals.samples
				       : 0;
	}
	assert_true(hot_samples >= 190);
	assert_true(profile->line_accesses.count <= 2048);
	assert_true(all_samples + profile->runs.items[0].lost_line_samples >= FLOOD_LINES + 190);
}

static void append(const uint8_t *buffer, __u64 *head, const void *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		((uint8_t *)buffer)[(*head)++ % RING_BYTES] = ((const uint8_t *)bytes)[i];
}

static void append_record(struct spe_ring *ring, uint32_t type, uint64_t pid, uint64_t time_ns)
{
	struct {
		struct perf_event_header header;
		uint64_t body[3], thread, time_ns;
	} record = { { type, PERF_RECORD_MISC_SWITCH_OUT, sizeof(record) },
		     { pid << 32 | pid },
		     0,
		     time_ns };

	append(ring->data, &ring->control->data_head, &record, sizeof(record));
}

static void append_packet(struct spe_ring *ring, uint8_t header, uint64_t payload)
{
	append(ring->trace, &ring->control->aux_head, &header, 1);
	append(ring->trace, &ring->control->aux_head, &payload, 1 << (header >> 4 & 3));
}

static void append_peer_load(struct spe_ring *ring, uint64_t ticks)
{
	append_packet(ring, 0xb0, (uintptr_t)the_load);
	append_packet(ring, 0x49, 0);
	append_packet(ring, 0xb2, (uintptr_t)&pair.second);
	append_packet(ring, 0x43, 0x9);
	append_packet(ring, 0x71, ticks);
}

/* Both buffers are about to wrap, and a tick of the counter is 2 ns. */
static struct spe_ring *plant_ring(struct spe_cpu *cpu)
{
	uint8_t *memory = mmap(NULL, 2UL * RING_BYTES, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *trace =
		mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct perf_event_mmap_page *control = (void *)memory;

	*cpu = (struct spe_cpu){ { control, memory + RING_BYTES, trace }, -1, -1, 0x411fd401 };
	control->data_size = control->aux_size = RING_BYTES;
	control->aux_offset = 2UL * RING_BYTES;
	control->data_head = control->data_tail = control->aux_head = control->aux_tail =
		RING_BYTES - 20;
	control->cap_user_time_zero = 1;
	control->time_mult = 2;
	return &cpu->ring;
}

static void assert_spe_counts_the_targets_records(void)
{
	const struct memory_source peer = { LEVEL_L2, ANSWER_YES, ANSWER_NO, 0,
					    0,	      SNOOP_PEER, ANSWER_NO };

	/* BPF sees us at a switch or a tick. */
	usleep(1000);
	for (uint64_t end_ns = now_ns() + 3 * TRACED_TICK_NS; now_ns() < end_ns;)
		;
	struct spe_ring *ring = plant_ring(&collector->events.cpus[0].spe);

	append_peer_load(ring, 10); /* before anyone is known to run */
	append_record(ring, PERF_RECORD_ITRACE_START, getpid(), 100);
	append_peer_load(ring, 51);
	append_peer_load(ring, 99);
	append_record(ring, PERF_RECORD_SWITCH_CPU_WIDE, getppid(), 200);
	append_peer_load(ring, 101);
	append_record(ring, PERF_RECORD_AUX, 0, 300);
	spe_collect(collector->spe, true, 0);
	assert_int_equal(ring->control->aux_tail, ring->control->aux_head);
	finish();
	profile_choose_samples(profile, CHOOSE_PMU);
	assert_int_equal(totals_of(OP_LOAD, &peer).weight, 2 * profile->runs.items[0].period);
	assert_int_equal(profile->runs.items[0].taken, 3);
	assert_int_equal(profile->runs.items[0].lost[LOSS_RING_FULL], 1);
	assert_int_equal(profile->line_accesses.count, 1);
	table_each(struct profile_row, row, &profile->rows)
		assert_names_the_load(row, PAGE_FROM_LOOKUP);
}

CASE(spe_counts_the_targets_records_and_looks_their_pages_up)
{
	start(SOURCE_SPE);
	assert_spe_counts_the_targets_records();
}

CASE(spe_does_the_same_beside_the_timer)
{
	start_beside(SOURCE_SPE);
	assert_spe_counts_the_targets_records();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recorded_words_come_out_in_the_right_rows),
		cmocka_unit_test(raw_ibs_records_need_nothing_from_the_kernel),
		cmocka_unit_test(ibs_times_the_refill_of_the_tlb),
		cmocka_unit_test(a_guests_access_is_not_taken_for_ours),
		cmocka_unit_test(the_store_event_gives_stores_that_are_weighed_apart),
		cmocka_unit_test(weights_make_up_for_a_shared_pmu),
		cmocka_unit_test(beside_the_timer_a_pmu_adds_columns_and_no_time),
		cmocka_unit_test(the_timer_goes_on_when_a_pmu_fails_after_its_trial),
		cmocka_unit_test(our_own_store_event_is_no_other_profiler),
		cmocka_unit_test(a_marked_access_is_not_known_to_be_unlocked),
		cmocka_unit_test(a_timer_that_the_kernel_has_slowed_is_noted),
		cmocka_unit_test(a_pmu_leaves_the_timer_room_for_its_regions),
		cmocka_unit_test(a_process_is_announced_again_if_the_ring_refused_it),
		cmocka_unit_test(a_flood_of_cold_lines_leaves_room_for_a_hot_one),
		cmocka_unit_test(spe_counts_the_targets_records_and_looks_their_pages_up),
		cmocka_unit_test(spe_does_the_same_beside_the_timer),
	};

	if (worker_is_requested(argc, argv))
		return worker_main();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
