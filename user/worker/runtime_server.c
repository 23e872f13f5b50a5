#include "worker/runtime_server.h"

#include <errno.h>
#include <sys/param.h>

#include "insn/recipes.h"
#include "protocol/runtime_job.h"
#include "util/scope.h"

enum {
	KEPT_READERS = 16,
};

static struct kept_reader {
	uint64_t process_id, code_address;
	uint64_t used; /* the number of its last job */
	struct reader reader;
} kept[KEPT_READERS];

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t count)
{
	ssize_t got = pread(*(int *)context, bytes, count, (off_t)address);

	return MAX(got, 0);
}

static struct reader *reader_for(const struct runtime_job *job)
{
	static uint64_t jobs;
	struct kept_reader *one = kept;

	for (struct kept_reader *other = kept; other < kept + KEPT_READERS; other++) {
		if (other->process_id == job->process_id) {
			one = other;
			break;
		}
		one = other->used < one->used ? other : one;
	}
	if (one->process_id != job->process_id || one->code_address != job->code_address)
		reader_close(&one->reader);
	one->process_id = job->process_id;
	one->code_address = job->code_address;
	one->used = ++jobs;
	return &one->reader;
}

static int by_offset(const void *left, const void *right)
{
	const struct class_field *a = left, *b = right;

	return compare_numbers(a->offset, b->offset) ?: compare_numbers(a->bytes, b->bytes);
}

static uint32_t add_type(struct profile *store, struct class_layout *layout)
{
	if (layout->covers_front)
		class_layout_add(layout, FRONT_MEMBER, NULL, 0, 0);
	vec_sort(&layout->fields, by_offset);
	struct profile_type type = { .name = site_map_name(store, layout->name),
				     .bytes = layout->bytes,
				     .member_count = layout->fields.count };
	scoped_free struct profile_member *members = mem_alloc(type.member_count, sizeof(*members));

	for (uint32_t i = 0; i < type.member_count; i++) {
		const struct class_field *field = &layout->fields.items[i];

		members[i] = (struct profile_member){ .path = site_map_name(store, field->name),
						      .type_name = site_map_name(store,
										 field->type_name),
						      .offset = field->offset,
						      .bytes = field->bytes };
		type.layout_hash = str_hash(field->name, type.layout_hash + field->offset);
	}
	return profile_add_type(store, &type, members);
}

static struct class_answer answer_class(struct reader *reader, const struct class_key *key,
					struct profile *store)
{
	scoped(class_layout_clear) struct class_layout layout = { 0 };

	if (!reader_class(reader, key, &layout))
		return (struct class_answer){ 0 };
	return (struct class_answer){ add_type(store, &layout), layout.element_bytes,
				      layout.header_at, layout.covers_front };
}

static int read_code(void *remote, uint64_t address, void *bytes, size_t count)
{
	return remote_read(remote, address, bytes, count) ? 0 : -EFAULT;
}

static uint16_t code_check_at(struct reader *reader, uint64_t ip)
{
	return code_check_of(recipe_hash_at(
		&(struct code_reader){ .read = read_code, .context = &reader->remote }, ip));
}

static void answer_place(struct reader *reader, const struct runtime_place *place,
			 struct site_map *map)
{
	scoped(code_frames_clear) struct code_frames code = { 0 };
	struct site_map_entry entry = {
		.key = { .offset = place->address,
			 .data_low = place->code_check,
			 .kind = place->kind },
		.site = { .offset = place->address,
			  .kind = place->kind,
			  .type_miss = TYPE_MISS_JIT },
	};

	if (!reader_code(reader, place->address - (place->kind != SITE_EXACT), &code) ||
	    (place->code_check && place->code_check != code_check_at(reader, place->address)))
		return;
	entry.site.symbol_offset = place->address - code.start;
	for (size_t i = code.frames.count; i--;) {
		const struct code_frame *frame = &code.frames.items[i];

		entry.site.symbol = entry.site.symbol ?: site_map_name(map->store, frame->function);
		entry.site.frame = table_intern(
			&map->store->frames,
			&(struct profile_frame){
				site_map_name(map->store, frame->function),
				site_map_name(map->store, frame->line ? frame->file : NULL),
				frame->line, entry.site.frame });
	}
	table_intern(&map->entries, &entry);
}

static void write_answers(struct reader *reader, const struct runtime_job *job, FILE *out)
{
	scoped(site_map_clear) struct site_map map;

	site_map_init(&map);
	for (uint32_t i = 0; i < job->class_count; i++) {
		struct class_answer answer = answer_class(reader, &job->classes[i], map.store);

		fwrite(&answer, sizeof(answer), 1, out);
	}
	for (uint32_t i = 0; i < job->place_count; i++)
		answer_place(reader, &job->places[i], &map);
	site_map_encode(&map, out);
}

static void examine_process(const struct parent *parent, const struct runtime_job *job, int *fd,
			    FILE *out)
{
	scoped_message memory = { .fd = -1 };
	struct reader *reader = reader_for(job);
	struct runtime_reply reply = { 0 };

	parent_hear(parent, &memory);
	reader->remote = (struct remote){ .read = read_memory, .context = &memory.fd };
	if (!reader->ops) {
		struct elf_file *file = elf_file_open(fd_take(fd));

		reply.error = file ? reader_open(reader, file, job->code_address, job->code_offset)
				   : -ENOENT;
		elf_file_close(file);
	}
	reply.facts = reader->facts;
	fwrite(&reply, sizeof(reply), 1, out);
	if (!reply.error)
		write_answers(reader, job, out);
}

static void examine_binary(int *fd, FILE *out)
{
	struct elf_file *file = elf_file_open(fd_take(fd));
	struct runtime_reply reply = { .kind = file ? reader_kind_of(file) : READER_NONE };

	elf_file_close(file);
	fwrite(&reply, sizeof(reply), 1, out);
}

void serve_runtime(const struct parent *parent, struct message *message)
{
	const struct runtime_job *job = message->bytes;
	scoped_free char *bytes = NULL;
	size_t size = 0;
	FILE *out = mem_stream(&bytes, &size);

	if (job->process_id)
		examine_process(parent, job, &message->fd, out);
	else
		examine_binary(&message->fd, out);
	fclose(out);
	parent_tell(parent, MESSAGE_RESULT, 0, bytes, size);
}
