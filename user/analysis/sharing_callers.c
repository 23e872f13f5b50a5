#include "analysis/sharing_callers.h"

#include "analysis/sharing_finder.h"
#include "profile/own_frame.h"
#include "profile/standard_library.h"
#include "util/scope.h"

struct caller {
	uint32_t site;

	uint32_t stack; /* one of those that start there */
	uint64_t samples;
};

/* A row's site also tells where its caller was found. */
static bool is_same_instruction(const struct profile *profile, uint32_t left, uint32_t right)
{
	const struct profile_site *a = site_or_none(profile, left),
				  *b = site_or_none(profile, right);

	return a->image == b->image && a->offset == b->offset;
}

/* A caller that must have made most of this code's samples on the line, whoever made the rest. */
static uint32_t usual_stack(const struct profile *profile, const struct sharing_code *code)
{
	scoped(table_clear) struct table callers = TABLE(struct caller, stack);
	uint64_t samples = 0;

	table_each(const struct profile_row, row, &profile->rows) {
		const struct profile_stack *stack = table_at(&profile->stacks, row->stack);

		if (!stack || !is_same_instruction(profile, row->site, code->site))
			continue;
		struct caller *caller = table_put(&callers, &stack->site, NULL);

		caller->stack = row->stack;
		caller->samples += row->totals.samples;
		samples += row->totals.samples;
	}
	table_each(const struct caller, caller, &callers)
		if (caller->samples * 2 > samples &&
		    (samples - caller->samples) * 2 < code->counts.totals.samples)
			return caller->stack;
	return 0;
}

void sharing_find_callers(const struct profile *profile, struct sharing_line *line)
{
	if (!profile->stacks.count || line->address >> 63)
		return;
	vec_each(field, &line->fields)
		vec_each(code, &field->code) {
			const struct profile_site *site = table_at(&profile->sites, code->site);
			const struct profile_image *image =
				site ? table_at(&profile->images, site->image) : NULL;

			if (image && image->path &&
			    (site->frame ? !profile_own_frame(profile, code->site, 0)
					 : is_standard_image(profile_text(profile, image->path))))
				code->stack = usual_stack(profile, code);
		}
}
