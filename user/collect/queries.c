/* Questions for the kernel, which the programs of bpf/queries.h answer. */
#include "collect/sampler.h"

#include <bpf/bpf.h>
#include <string.h>

#include "debuginfo/finder.h"
#include "util/scope.h"

int sampler_run(const struct bpf_program *program, uint64_t first, uint64_t second)
{
	uint64_t arguments[] = { first, second };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	return bpf_prog_test_run_opts(bpf_program__fd(program), &run) ?: (int)run.retval;
}

void sampler_look_up_page(struct sampler *sampler, uint64_t task, struct sample *sample)
{
	struct page_lookup *lookup = &sampler->bpf->bss->page_lookup;

	*lookup = (struct page_lookup){ .task = task, .sample = *sample };
	if (sampler_run(sampler->bpf->progs.look_up_page, 0, 0))
		lookup->sample.key.page_miss = PAGE_MISS_NO_WALK;
	*sample = lookup->sample;
	if (sample->key.page_size_from == PAGE_FROM_WALK)
		sample->key.page_size_from = PAGE_FROM_LOOKUP;
}

int sampler_read_kernel(void *context, uint64_t address, void *bytes, size_t count)
{
	struct sampler *sampler = context;
	int error = 0;

	pthread_mutex_lock(&sampler->kernel_reading);
	for (size_t done = 0; done < count && !error; done += KERNEL_READ_BYTES) {
		size_t part = count - done < KERNEL_READ_BYTES ? count - done : KERNEL_READ_BYTES;

		error = sampler_run(sampler->bpf->progs.read_kernel, address + done, part);
		memcpy((char *)bytes + done, sampler->bpf->bss->kernel_bytes, part);
	}
	pthread_mutex_unlock(&sampler->kernel_reading);
	return error;
}

/* False if the kernel hides its addresses from us. */
static bool print_answer(struct sampler_bpf *bpf, const char *question, int length, FILE *out)
{
	char *text = (char *)bpf->bss->kernel_bytes;

	if (question[0] != '?') {
		if (sampler_run(bpf->progs.print_symbol, strtoull(question, NULL, 16), 0) > 0)
			fputs(text, out);
		return true;
	}
	snprintf(text, KERNEL_READ_BYTES, "%.*s", length - 1, question + 1);
	text[KERNEL_READ_BYTES - 1] = '\0'; /* the helper looks there, not for the name's end */
	int error = sampler_run(bpf->progs.find_symbol, 0, 0);

	if (!error)
		fprintf(out, "%llx", bpf->bss->symbol_address);
	return error != -EPERM;
}

char *sampler_ask_symbols(void *context, const char *questions)
{
	struct sampler *sampler = context;
	bool is_allowed = bpf_program__autoload(sampler->bpf->progs.find_symbol);
	scoped_free char *answers = NULL;
	size_t size;
	FILE *out = is_allowed ? open_memstream(&answers, &size) : NULL;

	if (!out)
		return NULL;
	pthread_mutex_lock(&sampler->kernel_reading);
	for (int i = 0; is_allowed && i < FINDER_MOST_QUESTIONS && *questions; i++) {
		int length = (int)strcspn(questions, "\n");

		is_allowed = print_answer(sampler->bpf, questions, length, out);
		fputc('\n', out);
		questions += length + (questions[length] == '\n');
	}
	pthread_mutex_unlock(&sampler->kernel_reading);
	fclose(out);
	return is_allowed ? str_copy(answers) : NULL;
}
