#include "analysis/sharing_language.h"

#include <strings.h>
#include <sys/param.h>

#include "analysis/sharing_finder.h"
#include "profile/standard_library.h"

static enum source_language language_of_file(const char *file)
{
	static const struct {
		const char *suffix;
		enum source_language language;
	} suffixes[] = {
		{ ".c", IN_C },		{ ".cc", IN_CXX },	{ ".cpp", IN_CXX },
		{ ".cxx", IN_CXX },	{ ".c++", IN_CXX },	{ ".hh", IN_CXX },
		{ ".hpp", IN_CXX },	{ ".f", IN_FORTRAN },	{ ".for", IN_FORTRAN },
		{ ".f90", IN_FORTRAN }, { ".f95", IN_FORTRAN }, { ".f03", IN_FORTRAN },
		{ ".f08", IN_FORTRAN }, { ".rs", IN_RUST },	{ ".go", IN_GO },
	};
	const char *suffix = strrchr(file, '.') ?: "";

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (!strcasecmp(suffix, suffixes[i].suffix))
			return suffixes[i].language;
	return strstr(file, "/c++/") ? IN_CXX : IN_UNKNOWN;
}

static enum source_language language_of_site(const struct profile *profile,
					     const struct profile_site *site)
{
	const struct profile_image *image = table_at(&profile->images, site->image);
	const char *symbol = profile_text(profile, site->symbol) ?: "";
	enum source_language language = IN_UNKNOWN;

	if (!image || is_standard_image(profile_text(profile, image->path) ?: ""))
		return IN_UNKNOWN;
	/* Of the runtimes that compile code, only the JVM shares objects between threads. */
	if (image->kind == IMAGE_JIT)
		return site->type_from == TYPE_FROM_OBJECT ? IN_JAVA : IN_UNKNOWN;
	for (const struct profile_frame *frame = table_at(&profile->frames, site->frame); frame;
	     frame = table_at(&profile->frames, frame->outer))
		language =
			MAX(language, language_of_file(profile_text(profile, frame->file) ?: ""));
	/* A header does not tell, but C has no scopes. With no lines at all, it may be Rust. */
	return MAX(language, site->frame && strstr(symbol, "::") ? IN_CXX : IN_UNKNOWN);
}

static enum source_language language_of_code(const struct profile *profile,
					     const struct sharing_code *code)
{
	const struct profile_stack *caller = table_at(&profile->stacks, code->stack);

	return language_of_site(profile, site_or_none(profile, code->site))
		       ?: language_of_site(profile,
					   site_or_none(profile, caller ? caller->site : 0));
}

enum source_language sharing_language(const struct profile *profile,
				      const struct sharing_line *line)
{
	enum source_language language = IN_UNKNOWN;

	vec_each(field, &line->fields)
		vec_each(code, &field->code)
			language = MAX(language, language_of_code(profile, code));
	return language;
}
