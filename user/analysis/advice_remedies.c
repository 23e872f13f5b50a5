/* Chooses the remedies that fit a piece of advice, and fills in their figures and commands. */
#include <inttypes.h>
#include <sys/param.h>

#include "analysis/advice_parts.h"
#include "analysis/remedy_facts.h"
#include "util/scope.h"
#include "util/units.h"

/* By default MariaDB maps a cache of 128M each for Aria and MyISAM, and then its log buffers. */
#define OTHER_CACHES_BYTES (320ULL << 20)

typedef VEC(const struct remedy *) remedy_list;

/* What a remedy's blanks are filled from. */
struct context {
	const struct profile *profile;
	const struct process_heat *process;
	const struct advice *advice; /* NULL before a fork */
	struct advice_input input;
	/* What huge pages for all its anonymous memory would add, if that is over the limit. */
	uint64_t bloat_bytes;
};

static remedy_list choose(enum remedy_goal goal, fact_set facts)
{
	remedy_list chosen = { 0 };
	unsigned int closed_kinds = 0;

	for (const struct remedy *remedy = remedies; remedy < remedies + remedy_count; remedy++) {
		if (remedy->goal != goal || (remedy->when & ~facts) || (remedy->unless & facts) ||
		    closed_kinds & 1U << remedy->kind)
			continue;
		if (goal == GOAL_PROMOTE && (facts & FACT(NO_THP)) && !remedy->pool)
			continue;
		if (remedy->pool && !(closed_kinds & ~(1U << REMEDY_OBSTACLE)))
			chosen.count = 0;
		vec_push(&chosen, remedy);
		if (remedy->kind != REMEDY_OBSTACLE)
			closed_kinds |= 1U << remedy->kind;
		if (remedy->is_enough)
			closed_kinds |= ~(1U << REMEDY_LIVE);
	}
	return chosen;
}

static uint64_t bloat_of(const struct process_heat *process)
{
	uint64_t bytes = 0, region_bytes = process->run->pmd_page_bytes;

	vec_each(heat, &process->mappings) {
		const struct profile_mapping *mapping = &heat->mapping;

		if (mapping->flags & (MAPPING_FILE | MAPPING_SHARED | MAPPING_MADV_NOHUGEPAGE) ||
		    !mapping->resident_bytes)
			continue;
		page_run_list runs = page_runs_of(heat, align_up(mapping->start, region_bytes),
						  align_down(mapping->end, region_bytes));

		vec_each(run, &runs)
			if (run->state == PAGES_SPARSE || run->state == PAGES_BASE)
				bytes += run->added_bytes;
		vec_free(&runs);
	}
	return advice_is_over_growth_limit(process, bytes) ? bytes : 0;
}

static bool is_advised(const struct advice *advice, const struct mapping_heat *mapping)
{
	vec_each(range, &advice->ranges)
		if (range->mapping == mapping)
			return true;
	return false;
}

static uint64_t pool_page_bytes(const struct profile_run *run)
{
	return run->hugetlb_page_bytes ?: run->pmd_page_bytes;
}

static uint64_t pages_needed(const struct context *context, enum remedy_pool pool)
{
	const struct process_heat *process = context->process;
	uint64_t page_bytes = pool_page_bytes(process->run), bytes = 0;

	vec_each(heat, &process->mappings)
		if (context->advice && is_advised(context->advice, heat))
			bytes += align_up(heat->mapping.end - heat->mapping.start, page_bytes);
	if (pool == POOL_BUFFERS)
		bytes += OTHER_CACHES_BYTES;
	if (pool == POOL_HEAP)
		bytes = MAX(bytes, process->process->resident_bytes) * process->pids.count;
	return howmany(bytes, page_bytes);
}

/* The count is of the whole pool: what others claim already stays theirs. */
static void write_pool(FILE *out, const struct context *context, enum remedy_pool pool,
		       bool is_brief)
{
	const struct profile_run *run = context->process->run;
	uint64_t needed = pages_needed(context, pool), spare = run->spare_hugetlb_pages;
	uint64_t total = run->hugetlb_pages - MIN(spare, run->hugetlb_pages) + needed;
	struct short_text size = format_size(needed * pool_page_bytes(run));

	if (!run->counts_thp && is_brief)
		fprintf(out, "%" PRIu64 " more vm.nr_hugepages, then ", needed);
	else if (!run->counts_thp)
		fprintf(out, "Add %" PRIu64 " to vm.nr_hugepages, which reserves %s", needed,
			size.text);
	else if (spare < needed && is_brief)
		fprintf(out, "vm.nr_hugepages=%" PRIu64 ", then ", total);
	else if (spare < needed)
		fprintf(out,
			"Stop it, and reserve %s%s, used or not: `sudo sysctl vm.nr_hugepages=%" PRIu64
			"`. Check that /proc/sys/vm/nr_hugepages shows it, and keep it in /etc/sysctl.d for the next boot",
			format_size((needed - spare) * pool_page_bytes(run)).text,
			run->hugetlb_pages ? " more" : "", total);
	else if (!is_brief)
		fprintf(out, "The hugetlb pool has the %s to spare that this reserves", size.text);
}

static void write_selection(FILE *out, const struct context *context, const pid_list *pids)
{
	const char *name = profile_text(context->profile, context->process->service->name);

	/* An object is reached through any one of its users. */
	if (pids->count > 1 && !context->advice->object && str_can_be_typed(name) &&
	    context->input.conditions) {
		scoped_free char *word = str_shell_word(name);

		fprintf(out, "--where service=%s%s", word, context->input.conditions);
	} else {
		fprintf(out, "--pid %u", pids->items[0]);
	}
}

/* Another host of the input may have the same service or pid, and the command be run there. */
static void write_host(FILE *out, const struct context *context)
{
	name_id own = context->process->process->host;
	const char *name = profile_text(context->profile, own);
	bool has_others = false;

	vec_each(run, &context->profile->runs)
		has_others |= run->host != own;
	if (!has_others || !str_can_be_typed(name))
		return;
	scoped_free char *word = str_shell_word(name);

	fprintf(out, " --where host=%s", word);
}

/*
 * With no one snapshot to name, the command records one. Nothing then checks that the pid is still
 * this process's, so it acts unasked only on one that was just seen to run.
 */
static void write_command(FILE *out, const struct context *context)
{
	const struct profile_process *process = context->process->process;
	const char *action = advice_action_name(context->advice->action);
	pid_list pids = advice_pids(context->advice);

	if (str_can_be_typed(context->input.path) && process->boot_id) {
		scoped_free char *word = str_shell_word(context->input.path);

		fprintf(out, "sudo pgbpf %s %s ", action, word);
		write_selection(out, context, &pids);
		write_host(out, context);
		fputs(" --yes", out);
	} else {
		fprintf(out, "sudo pgbpf -q -p %u -d 10 -o now.pgbpf && sudo pgbpf %s now.pgbpf",
			pids.count > 1 ? process->founder_pid ?: process->pid : process->pid,
			action);
		fputs(process->runs_now && !context->input.is_read_later ? " --yes" : "", out);
	}
	vec_free(&pids);
}

static void write_blank(FILE *out, const struct context *context, const struct remedy *remedy,
			const char *blank)
{
	uint64_t page_bytes = context->process->run->pmd_page_bytes;
	struct thp_counts counts;

	if (starts_with(blank, "{pool}") || starts_with(blank, "{pages}")) {
		write_pool(out, context, remedy->pool, starts_with(blank, "{pages}"));
	} else if (context->advice && starts_with(blank, "{command}")) {
		write_command(out, context);
	} else if (starts_with(blank, "{size}")) {
		fputs(format_size(page_bytes).text, out);
	} else if (starts_with(blank, "{hex}")) {
		fprintf(out, "%#" PRIx64, page_bytes);
	} else if (starts_with(blank, "{these}")) {
		fputs(context->bloat_bytes ? "these ranges alone" : "this memory", out);
	} else {
		heat_thp_counts(context->profile, context->process, &counts);
		fputs(format_count(starts_with(blank, "{splits}") ? counts.splits
								  : counts.fallbacks)
			      .text,
		      out);
	}
}

static void write_filled(FILE *out, const struct context *context, const struct remedy *remedy,
			 const char *text)
{
	for (; *text; text++) {
		if (*text == '{') {
			write_blank(out, context, remedy, text);
			text = strchr(text, '}');
		} else {
			fputc(*text, out);
		}
	}
}

static char *sentence_of(const struct context *context, const struct remedy *remedy)
{
	char *text;
	size_t size;
	FILE *out = mem_stream(&text, &size);

	write_filled(out, context, remedy, remedy->text);
	if (strstr(remedy->text, "LD_BIND_NOW"))
		fputs(". Leave LD_BIND_NOW out if it, or a plug-in, then fails to load", out);
	if (remedy->fills_all && context->bloat_bytes)
		fprintf(out, ". That also fills its sparse memory, and may add %s",
			format_size(context->bloat_bytes).text);
	if (remedy->is_untested)
		fputs(" (untested)", out);
	fclose(out);
	return text;
}

/* The obstacles, and the first lasting remedy. */
static char *brief_of(const struct context *context, const remedy_list *chosen)
{
	char *text;
	size_t size;
	FILE *out = mem_stream(&text, &size);

	vec_each(at, chosen) {
		const struct remedy *remedy = *at;

		if (!remedy->brief)
			continue;
		fputs(ftell(out) ? ", then " : "", out);
		write_filled(out, context, remedy, remedy->brief);
		fputs(remedy->is_untested ? " (untested)" : "", out);
		if (remedy->kind != REMEDY_OBSTACLE)
			break;
	}
	fclose(out);
	if (size)
		return text;
	free(text);
	return NULL;
}

char *remedy_before_fork(const struct profile *profile, const struct process_heat *process)
{
	fact_set facts = remedy_facts_of_process(profile, process);
	remedy_list chosen =
		choose(GOAL_PROMOTE, facts | FACT(PRIVATE) | FACT(FORKS) | FACT(BEFORE_FORK));
	char *brief = brief_of(&(struct context){ profile, .process = process }, &chosen);

	vec_free(&chosen);
	return brief;
}

/* A pool is reserved whole, however little of it the memory filled before. */
static uint64_t added_by_pool(const struct context *context, const remedy_list *chosen)
{
	const struct process_heat *process = context->process;
	const struct remedy *const *first = chosen->items;
	uint64_t bytes, resident_bytes = 0;

	while (first < chosen->items + chosen->count && (*first)->kind == REMEDY_OBSTACLE)
		first++;
	if (first == chosen->items + chosen->count || !(*first)->pool)
		return 0;
	bytes = pages_needed(context, (*first)->pool) * pool_page_bytes(process->run);
	vec_each(heat, &process->mappings)
		resident_bytes +=
			is_advised(context->advice, heat) ? heat->mapping.resident_bytes : 0;
	return bytes - MIN(bytes, resident_bytes);
}

void advise_remedies(const struct profile *profile, struct advice *advice,
		     struct advice_input input)
{
	fact_set facts = remedy_facts_of_advice(profile, advice);
	struct context context = { profile, advice->process, advice, input,
				   bloat_of(advice->process) };
	remedy_list chosen = choose(advice->action == ADVICE_PROMOTE ? GOAL_PROMOTE
				    : advice->is_harm		     ? GOAL_END_HARM
								     : GOAL_FREE_COLD,
				    facts);

	vec_each(remedy, &chosen)
		vec_push(&advice->how, sentence_of(&context, *remedy));
	advice->remedy = brief_of(&context, &chosen);
	advice->pool_added_bytes = chosen.count ? added_by_pool(&context, &chosen) : 0;
	advise_warnings(advice, facts);
	vec_free(&chosen);
}
