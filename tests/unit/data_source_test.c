/* Data-source words, and the raw records of IBS and SPE that become such words. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <linux/perf_event.h>

#include "memory_sample.h"
#include "recorded_words.h"
#include "source/data_source.h"
#include "source/spe.h"

#define CASE(name) static void name(void **state __attribute__((unused)))
#define NEOVERSE_V1 0x411fd401
#define AMPERE_ONE 0xc00fac40

static void assert_served(uint64_t word, enum memory_level level, enum snoop snoop,
			  enum answer remote, int hops)
{
	struct memory_source memory = data_source_decode(word);

	assert_int_equal(memory.level, level);
	assert_int_equal(memory.snoop, snoop);
	assert_int_equal(memory.remote, remote);
	assert_int_equal(memory.hops, hops + 1);
}

CASE(recorded_words_decode_as_perf_reads_them)
{
	for (size_t i = 0; i < ARRAY_SIZE(recorded_words); i++) {
		struct memory_source memory = data_source_decode(recorded_words[i].word);

		assert_int_equal(data_source_op(recorded_words[i].word), recorded_words[i].op);
		assert_memory_equal(&memory, &recorded_words[i].memory, sizeof(memory));
	}
}

/* Built from the kernel's own header, which our constants must agree with. */
CASE(remote_sources_decode_in_both_encodings)
{
	const uint64_t load = PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT);
	const uint64_t remote = load | PERF_MEM_S(REMOTE, REMOTE);

	assert_served(load | PERF_MEM_S(LVL, REM_RAM2), LEVEL_RAM, 0, ANSWER_YES, 2);
	assert_served(load | PERF_MEM_S(LVL, REM_CCE1) | PERF_MEM_S(SNOOP, HITM), LEVEL_CACHE,
		      SNOOP_HITM, ANSWER_YES, 1);
	assert_served(remote | PERF_MEM_S(LVLNUM, ANY_CACHE) | PERF_MEM_S(SNOOPX, FWD), LEVEL_CACHE,
		      SNOOP_FWD, ANSWER_YES, -1);
	assert_served(remote | PERF_MEM_S(LVLNUM, PMEM) | PERF_MEM_S(HOPS, 3), LEVEL_PMEM, 0,
		      ANSWER_YES, 3);
	assert_served(load | PERF_MEM_S(LVLNUM, NA) | PERF_MEM_S(LVL, UNC), LEVEL_UNCACHED, 0,
		      ANSWER_NO, -1);
}

static struct sample ibs_sample(uint32_t capabilities, uint32_t quirks, uint64_t data2,
				uint64_t data3)
{
	struct ibs_record record = { .capabilities = capabilities,
				     .registers = {
					     .data2 = data2, .data3 = data3, .address = 0x1000 } };
	struct sample sample = { .weight = 1 };

	sample_set_ibs(&sample, &record, quirks, 0);
	return sample;
}

static uint64_t far_load(uint32_t capabilities, uint32_t quirks, uint64_t data2)
{
	return ibs_sample(capabilities, quirks, data2, 0x120081).key.data_source;
}

CASE(raw_ibs_gives_the_source_by_generation)
{
	const uint32_t zen4 = 1 << 11, zen3 = ibs_quirks(0x19, 0x21);

	assert_served(far_load(0, 0, 0x02), LEVEL_CACHE, SNOOP_HITM, ANSWER_NO, 0);
	assert_served(far_load(0, 0, 0x22), LEVEL_CACHE, 0, ANSWER_NO, 0);
	assert_served(far_load(0, zen3, 0x02), LEVEL_CACHE, 0, ANSWER_NO, 0);
	assert_served(far_load(0, 0, 0x13), LEVEL_RAM, 0, ANSWER_YES, 1);
	assert_served(far_load(zen4, ibs_quirks(0x19, 0x11), 0x01), LEVEL_L3, SNOOP_HITM, ANSWER_NO,
		      -1);
	assert_served(far_load(zen4, 0, 0x05), LEVEL_CACHE, SNOOP_HITM, ANSWER_YES, 1);
	assert_served(far_load(zen4, 0, 0x40), LEVEL_CXL, 0, ANSWER_NO, -1);
}

CASE(raw_ibs_gives_latency_address_and_tlb_entry)
{
	const uint32_t has_page_size = 1 << 19;
	struct sample miss = ibs_sample(0, 0, 3, 300ULL << 32 | 0x12008d);
	struct sample other = ibs_sample(0, 0, 0, 0);

	assert_true(miss.latency_cycles == 300 && miss.address == 0x1000);
	assert_true(miss.tlb_hit == ANSWER_NO && !miss.key.tlb_page_shift);
	assert_int_equal(ibs_sample(0, 0, 0, 0x20001).key.tlb_page_shift, 12);
	assert_int_equal(ibs_sample(0, 0, 0, 0x20011).key.tlb_page_shift, 21);
	assert_int_equal(ibs_sample(0, 0, 0, 0x20045).key.tlb_page_shift, 21);
	assert_int_equal(ibs_sample(has_page_size, 0, 0, 0x6002d).key.tlb_page_shift, 30);
	assert_int_equal(ibs_sample(0, 0, 0, 0x2).key.page_miss, PAGE_MISS_NO_ADDRESS);
	assert_true(other.key.op == OP_NONE && !other.weight);
}

static uint64_t spe_load(uint64_t midr, uint16_t source, uint64_t events)
{
	return spe_data_source(
		&(struct spe_record){ .source = source, .has_source = true, .events = events },
		midr);
}

CASE(spe_source_codes_depend_on_the_core)
{
	assert_served(spe_load(NEOVERSE_V1, 0, 0), LEVEL_L1, SNOOP_NONE, ANSWER_NO, -1);
	assert_served(spe_load(NEOVERSE_V1, 9, 0), LEVEL_L2, SNOOP_PEER, ANSWER_NO, -1);
	assert_served(spe_load(NEOVERSE_V1, 0xd, 0), 0, SNOOP_PEER, ANSWER_YES, -1);
	assert_served(spe_load(AMPERE_ONE, 0, 0), LEVEL_L2, SNOOP_PEER, ANSWER_NO, -1);
	assert_served(spe_load(AMPERE_ONE, 7, 0), LEVEL_RAM, SNOOP_NONE, ANSWER_NO, -1);
	assert_served(spe_load(0, 9, 0x10c), LEVEL_L3, 0, ANSWER_NO, -1);
}

CASE(spe_packets_are_read_past_padding_unknown_packets_and_damage)
{
	static const char trace[] = "\xb0\x10\x32\x54\0\0\x80\xff\xa0" /* a kernel IP */
				    "\x21\xb1\0\0\0\0\0\0\0\0"	       /* an extended address */
				    "\x49\x06\x98\x2c\x01"	       /* atomic; 300 cycles */
				    "\xb2\x08\0\0\0\0\x7f\0\x3a"       /* a tagged address */
				    "\0\0\x01"
				    "\xb0\1\0\0\0\0\0\0\0\x13\x01" /* 0x13 is no packet */
				    "\xb0\2\0\0\0\0\0\0\0\x4a\0\x71\7\0\0\0\0\0\0\0" /* a branch */
				    "\xb0\3\0\0";				     /* cut */
	struct spe_cursor cursor = { .bytes = (const uint8_t *)trace, .size = sizeof(trace) - 1 };
	struct spe_record record;

	assert_true(spe_next(&cursor, &record));
	assert_true(record.ip == 0xffff800000543210 && record.address == 0x7f0000000008);
	assert_int_equal(record.latency_cycles, 300);
	assert_int_equal(data_source_op(spe_data_source(&record, 0)), OP_RMW);
	assert_true(spe_next(&cursor, &record));
	assert_true(record.ip == 2 && record.timestamp == 7 && !record.is_access);
	assert_false(spe_next(&cursor, &record));
	assert_int_equal(cursor.damaged_records, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recorded_words_decode_as_perf_reads_them),
		cmocka_unit_test(remote_sources_decode_in_both_encodings),
		cmocka_unit_test(raw_ibs_gives_the_source_by_generation),
		cmocka_unit_test(raw_ibs_gives_latency_address_and_tlb_entry),
		cmocka_unit_test(spe_source_codes_depend_on_the_core),
		cmocka_unit_test(spe_packets_are_read_past_padding_unknown_packets_and_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
