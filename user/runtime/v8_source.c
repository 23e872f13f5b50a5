/*
 * What is kept of scripts: where their lines are, and a hash of each name that follows a dot. A map
 * does not tell a property from a dictionary's key, which is the program's data. Its source does.
 */
#include "runtime/identifier.h"
#include "runtime/v8.h"

enum {
	BLOCK_CHARS = 16384,
	MAX_SCRIPT_CHARS = 32 << 20,
	MAX_SCRIPTS = 1024,
	MAX_NAMES = 65536,
	/* Of a question's budget, for the rest of its answer. */
	SPARED_READS = 1024,
	SPARED_BYTES = 128 << 10,
};

/* One that the collector has moved counts as another. */
struct script_text {
	struct v8_text text;
	VEC(uint32_t) lines; /* the newlines up to the end of each block that was scanned */
};

void v8_init_sources(struct v8 *v8)
{
	v8->sources = TABLE(struct script_text, lines);
	v8->accessed_names = TABLE_SET(uint64_t);
}

void v8_free_sources(struct v8 *v8)
{
	table_each(struct script_text, source, &v8->sources)
		vec_free(&source->lines);
	table_clear(&v8->sources);
	table_clear(&v8->accessed_names);
}

/* A block and the start of the next, so that it has the whole of each name that starts in it. */
struct block {
	char chars[BLOCK_CHARS + V8_NAME_BYTES];
	uint32_t count;
};

static bool read_block(struct remote *remote, const struct v8_text *text, uint32_t index,
		       struct block *block)
{
	uint16_t wide[sizeof(block->chars)];
	uint32_t start = index * BLOCK_CHARS, rest = text->length - start;

	block->count = rest < sizeof(block->chars) ? rest : sizeof(block->chars);
	if (text->char_bytes == 1)
		return remote_read(remote, text->address + start, block->chars, block->count);
	if (!remote_read(remote, text->address + 2ULL * start, wide, 2ULL * block->count))
		return false;
	for (uint32_t i = 0; i < block->count; i++)
		block->chars[i] = wide[i] < 128 ? wide[i] : '?';
	return true;
}

static uint32_t count_lines(const struct block *block, uint32_t end)
{
	uint32_t lines = 0;

	for (uint32_t i = 0; i < end && i < block->count; i++)
		lines += block->chars[i] == '\n';
	return lines;
}

static void keep_names(struct v8 *v8, const struct block *block)
{
	for (uint32_t dot = 0; dot < BLOCK_CHARS && dot < block->count; dot++) {
		if (block->chars[dot] != '.' || v8->accessed_names.count >= MAX_NAMES)
			continue;
		const char *next = block->chars + dot + 1, *end = block->chars + block->count;
		char name[V8_NAME_BYTES];
		size_t length = 0;

		while (next < end && length < sizeof(name) - 1 && is_identifier_char(*next, "$#"))
			name[length++] = *next++;
		name[length] = 0;
		table_put(&v8->accessed_names, &(uint64_t){ str_hash(name, 0) }, NULL);
	}
}

static struct script_text *find_source(struct v8 *v8, struct remote *remote, uint64_t script)
{
	struct v8_text text;

	if (!script ||
	    !v8_find_text(v8, remote, v8_field(remote, script, v8->script_source), &text) ||
	    text.length > MAX_SCRIPT_CHARS)
		return NULL;
	if (v8->sources.count == MAX_SCRIPTS)
		v8_free_sources(v8);
	return table_put(&v8->sources, &text, NULL);
}

/* Whether it has been scanned up to `end`. */
static bool scan(struct v8 *v8, struct remote *remote, struct script_text *source, uint32_t end)
{
	struct block block;

	while (source->lines.count * BLOCK_CHARS < end) {
		if (remote->reads_left < SPARED_READS || remote->bytes_left < SPARED_BYTES ||
		    !read_block(remote, &source->text, source->lines.count, &block))
			return false;
		uint32_t before = source->lines.count ? *vec_last(&source->lines) : 0;

		keep_names(v8, &block);
		vec_push(&source->lines, before + count_lines(&block, BLOCK_CHARS));
	}
	return true;
}

void v8_scan_script(struct v8 *v8, struct remote *remote, uint64_t script)
{
	struct script_text *source = find_source(v8, remote, script);

	if (source)
		scan(v8, remote, source, source->text.length);
}

bool v8_is_accessed(const struct v8 *v8, const char *name)
{
	return table_find(&v8->accessed_names, &(uint64_t){ str_hash(name, 0) });
}

uint32_t v8_line_of(struct v8 *v8, struct remote *remote, uint64_t script, uint32_t position)
{
	struct script_text *source = find_source(v8, remote, script);
	uint32_t index = position / BLOCK_CHARS;
	struct block block;

	if (!source || position >= source->text.length ||
	    !scan(v8, remote, source, index * BLOCK_CHARS) ||
	    !read_block(remote, &source->text, index, &block))
		return 0;
	return 1 + (index ? source->lines.items[index - 1] : 0) +
	       count_lines(&block, position % BLOCK_CHARS);
}
