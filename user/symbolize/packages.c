#include "symbolize/packages.h"

enum {
	MOST_KNOWN = 256,
	NAME_BYTES = 128,
};

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._/"

struct known_package {
	uint64_t file_id;

	char name[NAME_BYTES]; /* empty if there is none */
};

struct table known_packages_create(void)
{
	return TABLE(struct known_package, name);
}

/* Root may paste the name into a command, and whoever made the container chose it. */
static int take_name(void *context, const void *bytes, size_t size)
{
	char name[NAME_BYTES] = "";

	if (size >= sizeof(name))
		return 0;
	memcpy(name, bytes, size);
	if (name[0] != '-' && name[0] != '.' && strspn(name, NAME_CHARACTERS) == size &&
	    (!strchr(name, '/') ||
	     (starts_with(name, "/usr/lib/debug/.build-id/") && !strstr(name, ".."))))
		memcpy(context, name, sizeof(name));
	return 0;
}

/* A search that finds nothing reads every package's list. */
static bool may_be_packaged(const char *path)
{
	return (starts_with(path, "/usr/") && !starts_with(path, "/usr/local/")) ||
	       starts_with(path, "/lib") || starts_with(path, "/bin/") ||
	       starts_with(path, "/sbin/") || starts_with(path, "/opt/");
}

const char *package_find(struct table *known, struct worker_call call, struct worker_link *link,
			 const char *build_id)
{
	if (!may_be_packaged(worker_call_path(&call)))
		return NULL;
	if (known->count >= MOST_KNOWN)
		table_clear(known);
	struct code_file file = { .kind = IMAGE_FILE,
				  .path = call.file->path,
				  .build_id = build_id,
				  .fd = call.file->fd,
				  .root_fd = call.file->root_fd };
	bool is_new;
	struct known_package *package = table_put(known, &call.file->id, &is_new);

	call.file = &file;
	call.keys = &(struct site_key){ 0 };
	call.key_count = 1;
	call.take_result = take_name;
	call.context = package->name;
	if (is_new)
		worker_call_run(&call, link);
	return package->name[0] ? package->name : NULL;
}
