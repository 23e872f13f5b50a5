#include "source/perf_sample.h"

enum {
	WORD = sizeof(uint64_t),
	FORMAT_LOST = 1 << 4,
	BRANCH_COUNTERS = 1 << 19,
	BRANCH_ENTRY_WORDS = 3,
};

struct parser {
	const struct perf_event_attr *attr;
	struct cursor body;
};

static bool has(const struct parser *parser, uint64_t bits)
{
	return parser->attr->sample_type & bits;
}

static uint64_t word_if(struct parser *parser, uint64_t bits)
{
	return has(parser, bits) ? cursor_u64(&parser->body) : 0;
}

static void skip_words(struct parser *parser, uint64_t count)
{
	cursor_slice(&parser->body, count, WORD);
}

static void skip_counter_values(struct parser *parser)
{
	uint64_t format = parser->attr->read_format;
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(&parser->body) : 1;
	size_t words_each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));

	skip_words(parser, __builtin_popcountll(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
							  PERF_FORMAT_TOTAL_TIME_RUNNING)));
	cursor_slice(&parser->body, count, words_each * WORD);
}

static void skip_branches(struct parser *parser)
{
	uint64_t kind = parser->attr->branch_sample_type, count = cursor_u64(&parser->body);
	size_t words_each = BRANCH_ENTRY_WORDS + !!(kind & BRANCH_COUNTERS);

	skip_words(parser, !!(kind & PERF_SAMPLE_BRANCH_HW_INDEX));
	cursor_slice(&parser->body, count, words_each * WORD);
}

static void skip_registers(struct parser *parser, uint64_t bit, uint64_t registers)
{
	if (word_if(parser, bit) != PERF_SAMPLE_REGS_ABI_NONE)
		skip_words(parser, __builtin_popcountll(registers));
}

static void skip_user_stack(struct parser *parser)
{
	uint64_t size = word_if(parser, PERF_SAMPLE_STACK_USER);

	cursor_take(&parser->body, size);
	skip_words(parser, size != 0);
}

static void take_thread(struct parser *parser, struct perf_sample *sample)
{
	uint64_t both = word_if(parser, PERF_SAMPLE_TID);

	sample->pid = both;
	sample->tid = both >> 32;
}

static void take_id_and_cpu(struct parser *parser, struct perf_sample *sample)
{
	sample->id = word_if(parser, PERF_SAMPLE_ID) ?: sample->id;
	word_if(parser, PERF_SAMPLE_STREAM_ID);
	sample->cpu = has(parser, PERF_SAMPLE_CPU) ? cursor_u64(&parser->body) : PERF_CPU_UNKNOWN;
}

static void take_variable_parts(struct parser *parser, struct perf_sample *sample)
{
	if (has(parser, PERF_SAMPLE_READ))
		skip_counter_values(parser);
	sample->callchain =
		cursor_slice(&parser->body, word_if(parser, PERF_SAMPLE_CALLCHAIN), WORD);
	if (has(parser, PERF_SAMPLE_RAW))
		sample->raw = cursor_slice(&parser->body, cursor_u32(&parser->body), 1);
	if (has(parser, PERF_SAMPLE_BRANCH_STACK))
		skip_branches(parser);
	skip_registers(parser, PERF_SAMPLE_REGS_USER, parser->attr->sample_regs_user);
	skip_user_stack(parser);
}

bool perf_sample_parse(const struct perf_event_attr *attr, struct cursor body,
		       struct perf_sample *sample)
{
	struct parser parser = { attr, body };

	*sample = (struct perf_sample){ .id = word_if(&parser, PERF_SAMPLE_IDENTIFIER) };
	sample->ip = word_if(&parser, PERF_SAMPLE_IP);
	take_thread(&parser, sample);
	sample->time_ns = word_if(&parser, PERF_SAMPLE_TIME);
	sample->address = word_if(&parser, PERF_SAMPLE_ADDR);
	take_id_and_cpu(&parser, sample);
	sample->period = word_if(&parser, PERF_SAMPLE_PERIOD);
	take_variable_parts(&parser, sample);
	/* In both of its formats, the weight starts with the latency of the access. */
	sample->latency_cycles = word_if(&parser, PERF_SAMPLE_WEIGHT_TYPE);
	sample->data_source = word_if(&parser, PERF_SAMPLE_DATA_SRC);
	word_if(&parser, PERF_SAMPLE_TRANSACTION);
	skip_registers(&parser, PERF_SAMPLE_REGS_INTR, attr->sample_regs_intr);
	sample->physical_address = word_if(&parser, PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup_id = word_if(&parser, PERF_SAMPLE_CGROUP);
	sample->data_page_bytes = word_if(&parser, PERF_SAMPLE_DATA_PAGE_SIZE);
	sample->code_page_bytes = word_if(&parser, PERF_SAMPLE_CODE_PAGE_SIZE);
	return !parser.body.failed;
}

bool perf_trailer_parse(const struct perf_event_attr *attr, struct cursor body,
			struct perf_sample *sample)
{
	const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
				PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	size_t size = (size_t)WORD * __builtin_popcountll(attr->sample_type & fields);
	struct parser parser = { attr, body };

	*sample = (struct perf_sample){ .cpu = PERF_CPU_UNKNOWN };
	if (!attr->sample_id_all)
		return true;
	cursor_take(&parser.body, body.left - size);
	take_thread(&parser, sample);
	sample->time_ns = word_if(&parser, PERF_SAMPLE_TIME);
	take_id_and_cpu(&parser, sample);
	sample->id = word_if(&parser, PERF_SAMPLE_IDENTIFIER) ?: sample->id;
	return !parser.body.failed;
}

uint64_t perf_record_id(const struct perf_event_attr *any_attr, uint32_t type, struct cursor body)
{
	const uint64_t before =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	uint64_t fields = any_attr->sample_type;
	bool is_sample = type == PERF_RECORD_SAMPLE;
	size_t words = 0;

	if (!(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) ||
	    !(is_sample || any_attr->sample_id_all))
		return 0;
	if (!(fields & PERF_SAMPLE_IDENTIFIER))
		words = __builtin_popcountll(fields & (is_sample ? before : after));
	cursor_take(&body, is_sample ? words * WORD : body.left - (words + 1) * WORD);
	return cursor_u64(&body);
}
