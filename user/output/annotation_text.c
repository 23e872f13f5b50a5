#include <sys/param.h>

#include "output/annotation_output.h"
#include "output/annotation_table.h"
#include "output/heading.h"
#include "output/text.h"
#include "util/scope.h"

enum {
	NAMED_FUNCTIONS = 5 /* of those that are not shown */
};

static char *title_of(const struct profile *profile, const struct annotated_function *function)
{
	const struct profile_image *image = table_at(&profile->images, function->image);

	return str_format("%s%s%s in %s", profile_text(profile, function->inlined) ?: "",
			  function->inlined ? ", inlined into " : "",
			  profile_text(profile, function->symbol) ?: "?",
			  profile_text(profile, image->path) ?: "?");
}

char *annotation_code_problem(const struct profile *profile,
			      const struct annotated_function *function)
{
	const struct profile_image *image = table_at(&profile->images, function->image);
	const char *build_id = profile_text(profile, image->build_id);
	scoped_free char *cure =
		build_id ? str_format("Put the one with build id %s in a --debug-dir", build_id)
			 : str_copy("It has no build id to seek it by, so record it again");

	switch (function->miss) {
	case CODE_MISS_NO_FILE:
		return str_copy(
			"This code was only in the process's memory, and a snapshot holds no code");
	case CODE_MISS_MISSING:
		return str_format("The binary is missing or cannot be read. %s", cure);
	case CODE_MISS_OTHER_BUILD:
		return str_format("The binary is no longer the build that was sampled. %s", cure);
	case CODE_MISS_OTHER_BOOT:
		return str_copy(
			"The kernel's code can be read only on the machine that was sampled, until it reboots");
	case CODE_MISS_PRIVILEGES:
		return str_copy(
			"Reading the kernel's code takes the privileges of `record`. Use sudo");
	case CODE_MISS_UNDECODED:
		return str_copy("This code could not be decoded");
	case CODE_MISS_NONE:
		break;
	}
	return NULL;
}

static const char *file_problem(const struct annotated_file *file)
{
	switch (file->miss) {
	case SOURCE_MISS_MISSING:
		return "not found. Give its folder with --source-dir";
	case SOURCE_MISS_DENIED:
		return "not read, as whoever built the binary may not be allowed to. Give its folder, or a readable copy, with --source-dir";
	case SOURCE_MISS_NOT_TEXT:
		return "not read, as it is no regular file, or is too large";
	case SOURCE_MISS_NONE:
	case SOURCE_MISS_NO_CODE:
		break;
	}
	return file->is_newer ? "newer than the binary, so its lines may not match" : NULL;
}

/* One line for each problem, with the first file that has it. */
static void print_file_problems(const struct profile *profile, const struct table *files, FILE *out)
{
	table_each(const struct annotated_file, file, files) {
		const char *problem = file_problem(file);
		size_t earlier = 0, later = 0;

		table_each(const struct annotated_file, other, files) {
			earlier += other < file && file_problem(other) == problem;
			later += other > file && file_problem(other) == problem;
		}
		if (!problem || earlier)
			continue;
		scoped_free char *more = later ? str_format(" and %zu more", later) : str_copy("");

		text_paragraph(out, "  ", "%s%s: %s.", profile_text(profile, file->path), more,
			       problem);
	}
}

static void print_notes(const struct profile *profile, const struct annotated_function *function,
			FILE *out)
{
	const struct profile_image *image = table_at(&profile->images, function->image);
	scoped_free char *miss = annotation_code_problem(profile, function);

	if (miss)
		text_paragraph(out, "  ", "No instructions, only the sampled locations. %s.", miss);
	else if (!function->lines.count && image->debug_package)
		text_paragraph(out, "  ", "No source, as this code has no debug info. Install %s.",
			       profile_text(profile, image->debug_package));
	else if (!function->lines.count && image->kind == IMAGE_KERNEL)
		fputs("No source, as that takes the kernel's debug package.\n", out);
	else if (!function->lines.count)
		text_paragraph(
			out, "  ",
			"No source, as this code has no line table. Build it with -g, or give its debug file with --debug-dir.");
	if (function->is_partial)
		fputs("It is so long that only the code near its samples is listed.\n", out);
	print_file_problems(profile, &function->files, out);
}

static struct short_text share_of(const struct annotation *annotation,
				  const struct annotated_function *function)
{
	return format_percent(percent_of(function->totals.weight, annotation->all->total.weight));
}

/* Whether it folded some of it. */
static bool print_function(const struct annotation *annotation,
			   const struct annotated_function *function, bool all, FILE *out)
{
	scoped_free char *title = title_of(annotation->profile, function);

	fputc('\n', out);
	text_print(out, STYLE_BOLD, "%s", title);
	fprintf(out, ": %s sample%s, %s of all. Shares below are of those.\n",
		format_count(function->totals.samples).text, plural(function->totals.samples),
		share_of(annotation, function).text);
	print_notes(annotation->profile, function, out);
	fputc('\n', out);
	annotation_print_lines(annotation, function, out);
	return annotation_print_insns(annotation, function, all, out);
}

static void print_rest(const struct annotation *annotation, size_t shown, FILE *out)
{
	size_t count = annotation->functions.count;

	fprintf(out, "\nAnd %s more with that name. --top N shows N, and --where selects.\n",
		format_count(count - shown).text);
	for (size_t i = shown; i < MIN(count, shown + NAMED_FUNCTIONS); i++) {
		const struct annotated_function *function = &annotation->functions.items[i];
		scoped_free char *title = title_of(annotation->profile, function);

		text_print(out, STYLE_DIM, "%5s  %s\n", share_of(annotation, function).text, title);
	}
}

void annotation_print(const struct annotation *annotation, size_t shown, bool all, FILE *out)
{
	bool has_folded = false;

	heading_print(annotation->all, out);
	for (size_t i = 0; i < MIN(shown, annotation->functions.count); i++)
		has_folded |= print_function(annotation, &annotation->functions.items[i], all, out);
	if (shown < annotation->functions.count)
		print_rest(annotation, shown, out);
	if (has_folded)
		text_print(out, STYLE_DIM, "--all shows what is folded.\n");
}
