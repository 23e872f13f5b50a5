#include "symbolize/kallsyms.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <xxhash.h>

#include "debuginfo/finder.h"
#include "process/procfs.h"
#include "util/bisect.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/trouble.h"
#include "util/vec.h"

/* How long a BPF program that was loaded later goes without its name. Nothing announces those. */
#define LIST_LIFE_NS (300 * NS_PER_SECOND)
#define MODULES_LIFE_NS (NS_PER_SECOND / 10)

struct listed_symbol {
	uint64_t address;
	size_t name; /* in `text`; a tab and "[module]" may follow it */
};

struct kallsyms {
	const char *path;
	pthread_mutex_t lock;
	VEC(struct listed_symbol) symbols; /* by address */
	VEC(char) text;
	uint64_t read_ns, checked_ns, kernel_identity;
};

struct kallsyms *kallsyms_create(const char *path)
{
	struct kallsyms *kallsyms = mem_alloc(1, sizeof(*kallsyms));

	kallsyms->path = path;
	pthread_mutex_init(&kallsyms->lock, NULL);
	return kallsyms;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
	vec_free(&kallsyms->symbols);
	vec_free(&kallsyms->text);
	free(kallsyms);
}

/* `line` is "ffffffffc0400000 t name\t[module]". Names with a $ mark code and data on arm64. */
static void add_line(struct kallsyms *kallsyms, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (!address || strnlen(rest, 4) < 4 || rest[3] == '$')
		return;
	vec_push(&kallsyms->symbols, { address, kallsyms->text.count });
	for (rest += 3; *rest && *rest != '\n'; rest++)
		vec_push(&kallsyms->text, *rest);
	vec_push(&kallsyms->text, '\0');
}

/* Of the names at one address the kernel shows the first that it lists, so that one sorts last. */
static int compare_symbols(const void *left, const void *right)
{
	const struct listed_symbol *a = left, *b = right;

	return compare_numbers(a->address, b->address) ?: compare_numbers(b->name, a->name);
}

/* False after a transient error. */
static bool read_list(struct kallsyms *kallsyms)
{
	scoped_file *file = fopen(kallsyms->path, "re");
	char line[1024];

	if (!file && error_is_transient(-errno))
		return false;
	log_debug("reading all of %s", kallsyms->path);
	kallsyms->kernel_identity = kernel_identity();
	kallsyms->symbols.count = kallsyms->text.count = 0;
	while (file && fgets(line, sizeof(line), file))
		add_line(kallsyms, line);
	vec_sort(&kallsyms->symbols, compare_symbols);
	if (!kallsyms->symbols.count && !kallsyms->read_ns)
		log_note(
			"kernel code has no names: /proc/kallsyms shows no addresses; that needs CAP_SYSLOG, and kernel.kptr_restrict below 2");
	kallsyms->read_ns = now_ns();
	return true;
}

static bool is_current(struct kallsyms *kallsyms)
{
	if (!kallsyms->read_ns || now_ns() - kallsyms->read_ns > LIST_LIFE_NS)
		return false;
	if (now_ns() - kallsyms->checked_ns < MODULES_LIFE_NS)
		return true;
	kallsyms->checked_ns = now_ns();
	return kallsyms->kernel_identity == kernel_identity();
}

static void print_address(const struct kallsyms *kallsyms, const char *name, FILE *out)
{
	size_t length = strcspn(name, "\n");

	vec_each(symbol, &kallsyms->symbols) {
		const char *text = kallsyms->text.items + symbol->name;

		if (strncmp(text, name, length) == 0 && (!text[length] || text[length] == '\t')) {
			fprintf(out, "%" PRIx64, symbol->address);
			return;
		}
	}
}

/* The list has no sizes: a symbol runs up to the next. */
static void print_symbol(const struct kallsyms *kallsyms, uint64_t address, FILE *out)
{
	const struct listed_symbol *symbols = kallsyms->symbols.items;
	size_t next = bisect(at, kallsyms->symbols.count, symbols[at].address <= address);

	if (!next)
		return;
	uint64_t start = symbols[next - 1].address;
	uint64_t end = next < kallsyms->symbols.count ? symbols[next].address : UINT64_MAX;
	const char *name = kallsyms->text.items + symbols[next - 1].name;
	const char *tab = strchrnul(name, '\t');

	fprintf(out, "%.*s+%" PRIx64 "/%" PRIx64, (int)(tab - name), name, address - start,
		end - start);
	if (*tab)
		fprintf(out, " %s", tab + 1);
}

char *kallsyms_answer(struct kallsyms *kallsyms, const char *questions)
{
	char *answers = NULL;
	size_t size;

	pthread_mutex_lock(&kallsyms->lock);
	FILE *out = is_current(kallsyms) || read_list(kallsyms) ? open_memstream(&answers, &size)
								: NULL;

	for (int i = 0; out && i < FINDER_MOST_QUESTIONS && strchr(questions, '\n'); i++) {
		if (questions[0] == '?')
			print_address(kallsyms, questions + 1, out);
		else
			print_symbol(kallsyms, strtoull(questions, NULL, 16), out);
		fputc('\n', out);
		questions = strchr(questions, '\n') + 1;
	}
	if (out)
		fclose(out);
	pthread_mutex_unlock(&kallsyms->lock);
	return answers;
}

uint64_t kernel_identity(void)
{
	scoped_file *modules = fopen("/proc/modules", "re");
	char line[4096];

	proc_read_boot_id(line);
	uint64_t hash = str_hash(line, 0);

	while (modules && fgets(line, sizeof(line), modules)) {
		const char *address = strstr(line, " 0x") ?: "";

		hash = str_hash(address, hash);
		hash = XXH3_64bits_withSeed(line, strcspn(line, " "), hash);
	}
	return hash;
}
