#include "cli/sampled_code.h"

#include "process/procfs.h"
#include "util/file.h"
#include "util/scope.h"

bool profile_is_from_this_boot(const struct profile *profile)
{
	char boot_id[BOOT_ID_BYTES];

	proc_read_boot_id(boot_id);
	vec_each(run, &profile->runs) {
		if (!same_text(profile_text(profile, run->boot_id), boot_id))
			return false;
	}
	return true;
}

struct code_file sampled_file_open(const struct profile *profile, const struct profile_image *image)
{
	const char *path = profile_text(profile, image->path) ?: "";

	return (struct code_file){ .kind = image->kind,
				   .path = path,
				   .fd = image->kind == IMAGE_FILE ? file_open_regular(-1, path)
								   : -1,
				   .root_fd = -1,
				   .build_id = profile_text(profile, image->build_id) };
}

void sampled_file_close(struct code_file *file)
{
	fd_drop(&file->fd);
}

struct site_key sampled_site_key(const struct profile_site *site)
{
	return (struct site_key){ .offset = site->offset, .kind = site->kind };
}

bool sampled_file_may_match(struct symbolizer *symbolizer, const struct code_file *file,
			    const struct profile *profile, const struct profile_site *site)
{
	if (file->build_id)
		return true;
	scoped_profile *scratch = profile_create();
	struct site_key query = sampled_site_key(site);
	struct profile_site now;

	symbolizer_resolve(symbolizer, file, &query, 1, scratch, &now);
	return now.symbol && now.symbol_offset == site->symbol_offset &&
	       names_find(&profile->names, profile_text(scratch, now.symbol)) == site->symbol;
}
