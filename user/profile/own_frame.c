#include "profile/own_frame.h"

#include "profile/standard_library.h"

static const struct profile_frame *own_frame_of_site(const struct profile *profile, uint32_t id)
{
	const struct profile_site *site = table_at(&profile->sites, id);

	if (!site || !site->frame)
		return NULL;
	const struct profile_image *image = table_at(&profile->images, site->image);

	if (image && image->path && is_standard_image(profile_text(profile, image->path)))
		return NULL;
	const struct profile_frame *frame = table_at(&profile->frames, site->frame);

	/* Line 0 marks code that the compiler merged from several lines. */
	while (frame && (!frame->file || !frame->line ||
			 is_standard_source(profile_text(profile, frame->file),
					    profile_text(profile, frame->function))))
		frame = table_at(&profile->frames, frame->outer);
	return frame;
}

const struct profile_frame *profile_own_frame(const struct profile *profile, uint32_t site,
					      uint32_t stack)
{
	const struct profile_frame *frame = own_frame_of_site(profile, site);

	for (const struct profile_stack *caller = table_at(&profile->stacks, stack);
	     caller && !frame; caller = table_at(&profile->stacks, caller->outer))
		frame = own_frame_of_site(profile, caller->site);
	return frame;
}
