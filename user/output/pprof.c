/*
 * pprof's gzipped protocol buffer. Packed messages may be joined, so each sample and location is
 * packed alone. No address is written: the agent serves this over HTTP.
 */
#include <libdeflate.h>
#include <math.h>
#include <pprof.pb-c.h>

#include "output/call_tree.h"
#include "output/writer.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	ONLY_MAPPING = 1,
	COMPRESSION_LEVEL = 3
};

struct encoder {
	struct call_tree *tree; /* its names are the string table: id 0 is "" */
	uint8_t *bytes;
	size_t length, capacity;
	frame_ids stack;
};

static int64_t string(struct encoder *encoder, const char *text)
{
	return names_add(&encoder->tree->names, text);
}

static void append(struct encoder *encoder, const Pprof__Profile *part)
{
	size_t needed = encoder->length + pprof__profile__get_packed_size(part);

	if (needed > encoder->capacity) {
		encoder->capacity = needed * 2;
		encoder->bytes = mem_resize(encoder->bytes, encoder->capacity, 1);
	}
	encoder->length += pprof__profile__pack(part, encoder->bytes + encoder->length);
}

static Pprof__ValueType value_type(struct encoder *encoder, const char *type, const char *unit)
{
	Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;

	message.type = string(encoder, type);
	message.unit = string(encoder, unit);
	return message;
}

static size_t value_count(const struct call_tree *tree)
{
	return tree->total.latency_samples ? 3 : 2;
}

static void append_heading(struct encoder *encoder)
{
	const struct call_tree *tree = encoder->tree;
	bool is_time = tree->runs.unit == UNIT_CPU_TIME;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__ValueType samples = value_type(encoder, "samples", "count");
	Pprof__ValueType waiting = value_type(encoder, "latency", "cycles");
	Pprof__ValueType weight =
		is_time ? value_type(encoder, "cpu", "nanoseconds")
			: value_type(encoder, word_of(&unit_words, tree->runs.unit), "count");

	part.n_sample_types = value_count(tree);
	part.sample_types = (Pprof__ValueType *[]){ &samples, &weight, &waiting };
	part.default_sample_type = weight.type;
	part.period_type = &weight;
	part.period = (int64_t)(tree->total.samples ? tree->total.weight / tree->total.samples : 1);
	part.start_unix_ns = (int64_t)tree->runs.first_unix_ns;
	part.duration_ns = (int64_t)tree->runs.duration_ns;
	append(encoder, &part);
}

/* It tells readers that everything is named already, so that they look for no binary. */
static void append_mapping(struct encoder *encoder)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = ONLY_MAPPING;
	mapping.file = string(encoder, "pgbpf");
	mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlined_frames =
		true;
	part.n_mappings = 1;
	part.mappings = (Pprof__Mapping *[]){ &mapping };
	append(encoder, &part);
}

static void append_sample(struct encoder *encoder, const struct tree_sample *sample)
{
	const struct totals *totals = &sample->totals;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Sample message = PPROF__SAMPLE__INIT;
	Pprof__Label labels[TREE_LABELS], *label_pointers[TREE_LABELS];

	call_tree_stack(encoder->tree, sample, &encoder->stack);
	for (size_t i = 0; i < TREE_LABELS; i++) {
		if (!sample->labels[i])
			continue;
		pprof__label__init(&labels[i]);
		labels[i].key = string(encoder, key_infos[tree_label_keys[i]].name);
		labels[i].text = sample->labels[i];
		label_pointers[message.n_labels++] = &labels[i];
	}
	message.labels = label_pointers;
	message.n_location_ids = encoder->stack.count;
	message.location_ids = encoder->stack.items;
	message.n_values = value_count(encoder->tree);
	message.values = (int64_t[]){ (int64_t)totals->samples, (int64_t)totals->weight,
				      (int64_t)fmin(totals_waiting(totals), 0x1p62) };
	part.n_samples = 1;
	part.samples = (Pprof__Sample *[]){ &message };
	append(encoder, &part);
}

static void append_location(struct encoder *encoder, const struct tree_frame *frame,
			    struct table *functions)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;
	bool is_new;

	function.id = table_id(functions, table_put(functions, frame, &is_new));
	function.name = frame->name;
	function.file = frame->file;
	line.function_id = function.id;
	line.line = frame->line;
	location.id = table_id(&encoder->tree->frames, frame);
	location.mapping_id = ONLY_MAPPING;
	location.n_lines = 1;
	location.lines = (Pprof__Line *[]){ &line };
	part.n_locations = 1;
	part.locations = (Pprof__Location *[]){ &location };
	part.n_functions = is_new;
	part.functions = (Pprof__Function *[]){ &function };
	append(encoder, &part);
}

static void append_strings(struct encoder *encoder)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;

	part.n_strings = 1;
	part.strings = (char *[]){ "" };
	append(encoder, &part);
	part.n_strings = encoder->tree->names.texts.count;
	part.strings = encoder->tree->names.texts.items;
	append(encoder, &part);
}

static void write_gzipped(const uint8_t *bytes, size_t length, FILE *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);

	if (!compressor)
		exit(fail(EXIT_FAILURE, "out of memory."));
	size_t room = libdeflate_gzip_compress_bound(compressor, length);
	scoped_free uint8_t *gzipped = mem_resize(NULL, room, 1);

	fwrite(gzipped, 1, libdeflate_gzip_compress(compressor, bytes, length, gzipped, room), out);
	libdeflate_free_compressor(compressor);
}

static void pprof_write(void *state, FILE *out)
{
	struct encoder encoder = { .tree = state };
	struct table functions = TABLE(struct tree_frame, line);

	call_tree_finish(encoder.tree);
	append_heading(&encoder);
	append_mapping(&encoder);
	table_each(const struct tree_sample, sample, &encoder.tree->samples)
		append_sample(&encoder, sample);
	table_each(const struct tree_frame, frame, &encoder.tree->frames)
		append_location(&encoder, frame, &functions);
	append_strings(&encoder);
	write_gzipped(encoder.bytes, encoder.length, out);
	table_clear(&functions);
	vec_free(&encoder.stack);
	free(encoder.bytes);
}

const struct report_writer pprof_writer = {
	PART_FRAMES | PART_STACKS | PART_OFFSETS,
	call_tree_create,
	call_tree_add,
	pprof_write,
	call_tree_destroy,
};
