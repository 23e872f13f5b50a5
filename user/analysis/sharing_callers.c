#include "analysis/sharing_callers.h"

#include <sys/param.h>

#include "profile/own_frame.h"
#include "profile/standard_library.h"

/* A row's site also tells where its caller was found, so its id will not do. */
struct instruction {
	uint64_t offset;
	uint32_t image;
	uint32_t caller; /* a site; or 0 for all callers together */

	uint64_t samples, usual_samples;
	uint32_t stack; /* for all together: one that starts at the most usual */
};

static struct instruction instruction_at(const struct profile *profile, uint32_t id,
					 uint32_t caller)
{
	const struct profile_site *site = site_or_none(profile, id);

	return (struct instruction){ site->offset, site->image, .caller = caller };
}

struct table sharing_count_callers(const struct profile *profile)
{
	struct table callers = TABLE(struct instruction, samples);

	table_each(const struct profile_row, row, &profile->rows) {
		const struct profile_stack *stack = table_at(&profile->stacks, row->stack);

		if (!stack || !stack->site)
			continue;
		struct instruction key = instruction_at(profile, row->site, stack->site);
		struct instruction *one = table_put(&callers, &key, NULL);
		uint64_t samples = one->samples += row->totals.samples;

		key.caller = 0;
		struct instruction *all = table_put(&callers, &key, NULL);

		all->samples += row->totals.samples;
		all->stack = samples > all->usual_samples ? row->stack : all->stack;
		all->usual_samples = MAX(all->usual_samples, samples);
	}
	return callers;
}

/* A caller that must have made most of this code's samples on the line, whoever made the rest. */
static uint32_t usual_stack(const struct line_finder *finder, const struct sharing_code *code)
{
	struct instruction key = instruction_at(finder->profile, code->site, 0);
	const struct instruction *all = table_find(&finder->callers, &key);

	return all && all->usual_samples * 2 > all->samples &&
			       (all->samples - all->usual_samples) * 2 < code->counts.totals.samples
		       ? all->stack
		       : 0;
}

void sharing_find_callers(const struct line_finder *finder, struct sharing_line *line)
{
	const struct profile *profile = finder->profile;

	if (line->address >> 63)
		return;
	vec_each(field, &line->fields)
		vec_each(code, &field->code) {
			const struct profile_site *site = table_at(&profile->sites, code->site);
			const struct profile_image *image =
				site ? table_at(&profile->images, site->image) : NULL;

			if (image && image->path &&
			    (site->frame ? !profile_own_frame(profile, code->site, 0)
					 : is_standard_image(profile_text(profile, image->path))))
				code->stack = usual_stack(finder, code);
		}
}
