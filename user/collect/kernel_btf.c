#include "collect/kernel_btf.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "debuginfo/btf_view.h"
#include "util/contents.h"
#include "util/names.h"
#include "util/scope.h"
#include "util/table.h"

struct excerpt {
	const struct btf_view *kernel;
	struct table included; /* the kernel's ids; an id in this table is the excerpt's */
	FILE *types, *strings;
	uint32_t string_bytes;
};

static void include_type(struct excerpt *excerpt, uint32_t *id)
{
	*id = btf_view_type(excerpt->kernel, *id) ? table_intern(&excerpt->included, id) : 0;
}

static void include_name(struct excerpt *excerpt, uint32_t *offset)
{
	const char *name = btf_view_name(excerpt->kernel, *offset);

	*offset = name ? excerpt->string_bytes : 0;
	if (name)
		excerpt->string_bytes += fwrite(name, 1, strlen(name) + 1, excerpt->strings);
}

static bool is_relocatable(const struct btf_type *type)
{
	return type->name_off &&
	       (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

static void include_namesakes(struct excerpt *excerpt, const struct btf *ours)
{
	scoped(names_clear) struct names wanted = { 0 };

	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const struct btf_type *type = btf__type_by_id(ours, id);
		scoped_free char *name =
			is_relocatable(type) ? str_copy(btf__name_by_offset(ours, type->name_off))
					     : NULL;
		char *flavour = name ? strstr(name, "___") : NULL;

		if (flavour)
			*flavour = '\0';
		names_add(&wanted, name);
	}
	for (uint32_t id = 1; id < btf_view_end_id(excerpt->kernel); id++) {
		const struct btf_type *type = btf_view_type(excerpt->kernel, id);

		if (is_relocatable(type) &&
		    names_find(&wanted, btf_view_name(excerpt->kernel, type->name_off)))
			table_intern(&excerpt->included, &id);
	}
}

/* A relocation never looks through a pointer, so all of them point to void. */
static void copy_type(struct excerpt *excerpt, const struct btf_type *original)
{
	size_t bytes = btf_view_type_bytes(original);
	scoped_free struct btf_type *type = mem_copy(original, bytes);

	include_name(excerpt, &type->name_off);
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		include_name(excerpt, &btf_members(type)[i].name_off);
		include_type(excerpt, &btf_members(type)[i].type);
	}
	for (int i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++)
		include_name(excerpt, btf_is_enum(type) ? &btf_enum(type)[i].name_off
							: &btf_enum64(type)[i].name_off);
	if (btf_is_array(type)) {
		include_type(excerpt, &btf_array(type)->type);
		include_type(excerpt, &btf_array(type)->index_type);
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		include_type(excerpt, &type->type);
	} else if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_func_proto(type)) {
		*type = (struct btf_type){ .info = BTF_KIND_FUNC_PROTO << 24 };
		bytes = sizeof(*type);
	}
	fwrite(type, 1, bytes, excerpt->types);
}

static bool write_excerpt(const struct btf_view *kernel, const struct btf *ours, int fd)
{
	scoped_free char *types = NULL, *strings = NULL;
	size_t type_bytes, string_bytes;
	struct excerpt excerpt = { kernel, TABLE_SET(uint32_t), mem_stream(&types, &type_bytes),
				   mem_stream(&strings, &string_bytes), 1 };

	fputc('\0', excerpt.strings);
	include_namesakes(&excerpt, ours);
	for (uint32_t id = 1; id <= excerpt.included.count; id++)
		copy_type(&excerpt,
			  btf_view_type(kernel, *(uint32_t *)table_at(&excerpt.included, id)));
	table_clear(&excerpt.included);
	if (ferror(excerpt.types) | ferror(excerpt.strings) | fclose(excerpt.types) |
	    fclose(excerpt.strings))
		return false;
	struct btf_header header = { .magic = BTF_MAGIC,
				     .version = BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .type_len = type_bytes,
				     .str_off = type_bytes,
				     .str_len = string_bytes };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { types, type_bytes },
				       { strings, string_bytes } };

	return writev(fd, parts, ARRAY_SIZE(parts)) ==
	       (ssize_t)(sizeof(header) + type_bytes + string_bytes);
}

void kernel_btf_narrow(int fd, const struct btf *ours)
{
	scoped(contents_release) struct contents whole = contents_map(fd);
	scoped(btf_view_close) struct btf_view kernel = { 0 };
	scoped_fd narrow = memfd_create("pgbpf-btf", MFD_CLOEXEC);

	if (ours && narrow >= 0 &&
	    btf_view_open(&kernel, (struct raw_btf){ whole.bytes, whole.size }, NULL) &&
	    write_excerpt(&kernel, ours, narrow))
		dup3(narrow, fd, O_CLOEXEC);
}
