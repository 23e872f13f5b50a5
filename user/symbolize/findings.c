#include "symbolize/findings.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "process/files.h"
#include "util/cursor.h"
#include "util/scope.h"

enum {
	LOOKUP_MEMORY_BYTES = 160,
};

struct findings *findings_create(void)
{
	struct findings *findings = mem_alloc(1, sizeof(*findings));

	site_map_init(&findings->map);
	findings->lookups = TABLE(struct lookup, unused);
	return findings;
}

void findings_destroy(struct findings *findings)
{
	if (!findings)
		return;
	site_map_clear(&findings->map);
	names_clear(&findings->lookup_names);
	names_clear(&findings->notices);
	table_clear(&findings->lookups);
	free(findings);
}

size_t findings_memory_bytes(const struct findings *findings)
{
	return site_map_memory_bytes(&findings->map) +
	       (size_t)findings->lookups.count * LOOKUP_MEMORY_BYTES;
}

/* Not the build id, which any user can copy into a binary of their own. */
uint64_t file_identity(int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return fd < 0 ? fd : 0;
	uint64_t facts[] = { status.st_dev,	     status.st_ino,	     status.st_size,
			     status.st_mtim.tv_sec,  status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
			     status.st_ctim.tv_nsec, file_fingerprint(fd) };

	return XXH3_64bits(facts, sizeof(facts));
}

/* debuginfod touches the files in its cache, and a build id has only one. */
static uint64_t answer_of(enum place place, int fd)
{
	return place == PLACE_DEBUGINFOD ? fd >= 0 : file_identity(fd);
}

static void add_lookup(struct findings *findings, struct lookup lookup, const char *name)
{
	lookup.name = names_add(&findings->lookup_names, name);
	table_intern(&findings->lookups, &lookup);
}

void findings_note_lookup(struct findings *findings, enum place place, uint32_t index,
			  const char *name, int fd)
{
	/* The others are the kernel's own, and the key of its findings stands for them. */
	if (place <= PLACE_DEBUGINFOD || place == PLACE_MODULE_FILE)
		add_lookup(findings,
			   (struct lookup){
				   .place = place, .index = index, .answer = answer_of(place, fd) },
			   name);
}

bool findings_are_current(const struct findings *findings, struct places *places,
			  const struct asker *asker)
{
	table_each(struct lookup, lookup, &findings->lookups) {
		scoped_fd fd = places_open(places, asker, lookup->place, lookup->index,
					   names_text(&findings->lookup_names, lookup->name));

		if (answer_of(lookup->place, fd) != lookup->answer)
			return false;
	}
	return true;
}

static void write_string(const char *text, FILE *out)
{
	fwrite(text, 1, strlen(text) + 1, out);
}

void findings_encode(const struct findings *findings, FILE *out)
{
	uint32_t counts[] = { findings->lookups.count, findings->notices.texts.count };

	fwrite(counts, sizeof(counts), 1, out);
	table_each(struct lookup, lookup, &findings->lookups) {
		uint64_t numbers[] = { lookup->place, lookup->index, lookup->answer };

		fwrite(numbers, sizeof(numbers), 1, out);
		write_string(names_text(&findings->lookup_names, lookup->name), out);
	}
	vec_each(notice, &findings->notices.texts)
		write_string(*notice, out);
	site_map_encode(&findings->map, out);
}

struct findings *findings_decode(const void *bytes, size_t size)
{
	struct cursor in = { .at = bytes, .end = (const uint8_t *)bytes + size };
	struct findings *findings = findings_create();
	uint32_t lookups = cursor_number(&in, 4), notices = cursor_number(&in, 4);

	for (; lookups && !in.failed; lookups--) {
		struct lookup lookup = { .place = cursor_number(&in, 8) };

		lookup.index = cursor_number(&in, 8);
		lookup.answer = cursor_number(&in, 8);
		add_lookup(findings, lookup, cursor_string(&in));
	}
	for (; notices && !in.failed; notices--)
		names_add(&findings->notices, cursor_string(&in));
	if (!site_map_add_encoded(&findings->map, in.at, cursor_left(&in)))
		return findings;
	findings_destroy(findings);
	return NULL;
}
