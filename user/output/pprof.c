/*
 * pprof's gzipped protocol buffer. Packed messages may be joined, so each sample and location is
 * packed alone. No address is written: the agent serves this over HTTP.
 */
#include <math.h>
#include <pprof.pb-c.h>

#include "output/tree_prune.h"
#include "output/writer.h"
#include "util/gzip.h"
#include "util/scope.h"

enum {
	ONLY_MAPPING = 1,
	COMPRESSION_LEVEL = 3
};

/* What Pyroscope takes by default. */
enum {
	MOST_SAMPLES = 16000,
	MOST_DEPTH = 1000,     /* it cuts deeper stacks at the leaf, where the data are */
	MOST_BYTES = 2000000,  /* before gzip: its rate limit lets no more through at once */
	MOST_LABEL_SETS = 100, /* each is a series, and a tenant may have 5,000 */
};

struct encoder {
	const struct call_tree *tree;
	/* Only what the samples refer to, numbered as it is written. String 0 is "". */
	struct names strings;
	struct table frames;
	uint8_t *bytes;
	size_t length, capacity;
	frame_ids stack;
};

static int64_t string(struct encoder *encoder, const char *text)
{
	return names_add(&encoder->strings, text);
}

static int64_t tree_string(struct encoder *encoder, name_id name)
{
	return string(encoder, names_text(&encoder->tree->names, name));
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
	vec_each(id, &encoder->stack)
		*id = table_intern(&encoder->frames, table_at(&encoder->tree->frames, *id));
	for (size_t i = 0; i < TREE_LABELS; i++) {
		if (!sample->labels[i])
			continue;
		pprof__label__init(&labels[i]);
		labels[i].key = string(encoder, key_infos[tree_label_keys[i]].name);
		labels[i].text = tree_string(encoder, sample->labels[i]);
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
	function.name = tree_string(encoder, frame->name);
	function.file = tree_string(encoder, frame->file);
	line.function_id = function.id;
	line.line = frame->line;
	location.id = table_id(&encoder->frames, frame);
	location.mapping_id = ONLY_MAPPING;
	location.n_lines = 1;
	location.lines = (Pprof__Line *[]){ &line };
	part.n_locations = 1;
	part.locations = (Pprof__Location *[]){ &location };
	part.n_functions = is_new;
	part.functions = (Pprof__Function *[]){ &function };
	append(encoder, &part);
}

static void append_omission(struct encoder *encoder, uint64_t weight, const char *what)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	scoped_free char *text = str_format(
		"To fit a server's limits, the lightest samples (%s) have " QUERY_OTHER
		" for some %s.",
		format_percent(percent_of(weight, encoder->tree->total.weight)).text, what);

	if (!weight)
		return;
	part.n_comments = 1;
	part.comments = (int64_t[]){ string(encoder, text) };
	append(encoder, &part);
}

static void append_strings(struct encoder *encoder)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;

	part.n_strings = 1;
	part.strings = (char *[]){ "" };
	append(encoder, &part);
	part.n_strings = encoder->strings.texts.count;
	part.strings = encoder->strings.texts.items;
	append(encoder, &part);
}

/* Replaces the encoder's bytes. */
static void encode(struct encoder *encoder, const struct pruned_tree *pruned)
{
	scoped(table_clear) struct table functions = TABLE(struct tree_frame, line);

	encoder->length = 0;
	append_heading(encoder);
	append_omission(encoder, pruned->stack_weight, "frames");
	append_omission(encoder, pruned->label_weight, "labels");
	append_mapping(encoder);
	table_each(const struct tree_sample, sample, &pruned->samples)
		append_sample(encoder, sample);
	table_each(const struct tree_frame, frame, &encoder->frames)
		append_location(encoder, frame, &functions);
	append_strings(encoder);
	names_clear(&encoder->strings);
	table_clear(&encoder->frames);
}

static void encode_within_bounds(struct encoder *encoder, struct call_tree *tree)
{
	struct tree_bounds bounds = { MOST_SAMPLES, MOST_LABEL_SETS, MOST_DEPTH };

	do {
		struct pruned_tree pruned = tree_prune(tree, bounds);

		encode(encoder, &pruned);
		/* The heavy stacks that stay are the long ones, so aim somewhat lower. */
		bounds.samples =
			(size_t)(0.9 * pruned.samples.count * MOST_BYTES / (double)encoder->length);
		table_clear(&pruned.samples);
	} while (encoder->length > MOST_BYTES && bounds.samples >= MOST_LABEL_SETS);
}

static void pprof_write(void *state, FILE *out)
{
	struct call_tree *tree = state;
	struct encoder encoder = { tree, .frames = TABLE_SET(struct tree_frame) };

	call_tree_finish(tree);
	if (tree->options->top)
		encode(&encoder, &(struct pruned_tree){ .samples = tree->samples });
	else
		encode_within_bounds(&encoder, tree);
	gzip_write(encoder.bytes, encoder.length, COMPRESSION_LEVEL, out);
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
