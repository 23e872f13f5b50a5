#include "collect/kernel_btf.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "util/names.h"
#include "util/scope.h"
#include "util/table.h"

/* The kernel's id of each type of the excerpt. Its id in this table is its id in the excerpt. */
static uint32_t include_type(struct table *included, uint32_t kernel_id)
{
	return kernel_id ? table_intern(included, &kernel_id) : 0;
}

static bool is_relocatable(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_any_enum(type));
}

static void include_namesakes(struct table *included, const struct btf *kernel,
			      const struct btf *ours)
{
	struct names wanted = { 0 };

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
	for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count; id++) {
		const struct btf_type *type = btf__type_by_id(kernel, id);

		if (is_relocatable(type) &&
		    names_find(&wanted, btf__name_by_offset(kernel, type->name_off)))
			include_type(included, id);
	}
	names_clear(&wanted);
}

/* A relocation never looks through a pointer, so all of them point to void. */
static void include_parts(struct table *included, struct btf_type *type)
{
	if (btf_is_composite(type)) {
		for (int i = 0; i < btf_vlen(type); i++)
			btf_members(type)[i].type =
				include_type(included, btf_members(type)[i].type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = include_type(included, btf_array(type)->type);
		btf_array(type)->index_type = include_type(included, btf_array(type)->index_type);
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = include_type(included, type->type);
	} else if (btf_is_ptr(type)) {
		type->type = 0;
	}
}

static bool copy_types(struct btf *excerpt, const struct btf *kernel, const struct btf *ours)
{
	scoped(table_clear) struct table included = TABLE_SET(uint32_t);

	include_namesakes(&included, kernel, ours);
	for (uint32_t id = 1; id <= included.count; id++) {
		uint32_t kernel_id = *(uint32_t *)table_at(&included, id);

		if (btf__add_type(excerpt, kernel, btf__type_by_id(kernel, kernel_id)) != (int)id)
			return false;
		include_parts(&included, (struct btf_type *)btf__type_by_id(excerpt, id));
	}
	return true;
}

static void btf_drop(struct btf **btf)
{
	btf__free(*btf);
}

/* sysfs reads a page at a time. Newer kernels let the file be mapped. */
static struct btf *read_kernel_btf(void)
{
	scoped_fd fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return NULL;
	void *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (mapped == MAP_FAILED)
		return btf__parse_raw(KERNEL_BTF);
	struct btf *kernel = btf__new(mapped, status.st_size);

	munmap(mapped, status.st_size);
	return kernel;
}

int kernel_btf_excerpt(const struct btf *ours)
{
	scoped(btf_drop) struct btf *kernel = read_kernel_btf();
	scoped(btf_drop) struct btf *excerpt = btf__new_empty();
	uint32_t bytes;

	if (!ours || !kernel || !excerpt || !copy_types(excerpt, kernel, ours))
		return -1;
	const void *data = btf__raw_data(excerpt, &bytes);
	scoped_fd fd = memfd_create("pgbpf-btf", MFD_CLOEXEC);

	return data && fd >= 0 && write(fd, data, bytes) == bytes ? fd_take(&fd) : -1;
}
