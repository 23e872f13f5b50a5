#include "cli/saved_inputs.h"

#include <sys/stat.h>

#include "output/text.h"
#include "util/scope.h"

/* Commands must run from any folder. */
static bool print_whole_path(const char *before, const char *path, FILE *out)
{
	scoped_free char *whole = strcmp(path, "-") ? realpath(path, NULL) : NULL;
	scoped_free char *safe = text_safe(whole);
	struct stat status;

	if (!whole || !same_text(whole, safe) || stat(whole, &status) ||
	    !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return false;
	scoped_free char *word = str_shell_word(whole);

	fprintf(out, "%s%s", before, word);
	return true;
}

struct saved_inputs saved_inputs_of(struct operands paths, const struct input_options *options)
{
	struct saved_inputs inputs = { NULL, paths.count, options->since_unix_ns,
				       options->until_unix_ns, NULL };
	size_t size;
	FILE *out = mem_stream(&inputs.words, &size);
	bool is_saved = true;

	for (int i = 0; i < paths.count; i++)
		is_saved &= print_whole_path(i ? " " : "", paths.items[i], out);
	vec_each(folder, &options->debug_dirs)
		print_whole_path(" --debug-dir ", *folder, out);
	if (options->debuginfod)
		fputs(" --debuginfod", out);
	if (options->event) {
		scoped_free char *word = str_shell_word(options->event);

		fprintf(out, " --event %s", word);
	}
	fclose(out);
	if (!is_saved) {
		free(inputs.words);
		return (struct saved_inputs){ 0 };
	}
	/* `promote` and `demote` take one input, and no span of time. */
	if (inputs.count == 1 && !inputs.since_unix_ns && !inputs.until_unix_ns)
		inputs.path_to_act_on = realpath(paths.items[0], NULL);
	return inputs;
}
