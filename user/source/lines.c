#include "source/lines.h"

#include "source/data_source.h"
#include "util/cpus.h"

struct logged_access {
	struct line_key key;
	struct line_value value;
};

void line_add_to_tally(struct tally *tally, const struct line_key *key,
		       const struct line_value *value, const uint16_t *cpu_nodes)
{
	struct memory_source memory = data_source_decode(key->data_source);
	struct count_key place = {
		.ip = key->ip, .pid = key->pid, .flags = key->flags, .object = key->object
	};
	struct profile_line_access access = {
		.address = key->address,
		.tid = key->tid,
		.cpu = key->cpu,
		.cpu_node = cpu_nodes && key->cpu < CPU_LIMIT ? cpu_nodes[key->cpu] : 0,
		.op = key->op,
		.snoop = memory.snoop,
		.remote = snoop_is_remote(&memory),
		.totals = { value->samples, key->flags & SAMPLE_APART ? 0 : value->weight,
			    value->latency_cycles, value->latency_samples, 0 },
		.changes = { value->watched, value->changed, value->overwritten,
			     value->changed_bytes, value->late },
	};

	tally_add_line_access(tally, &place, value->first_ns, &access);
}

void line_add_late_sample(struct tally *tally, struct late_lines *lines,
			  const struct sample *sample, const uint16_t *cpu_nodes)
{
	/* By address alone: a thread that has ended has no frame. The analysis tells processes
	 * apart. */
	uint64_t hash = line_hash(&(struct sample){ .address = sample->address });

	if (!line_can_count(sample) || sample->key.data_source ||
	    !line_score_timer(&lines->sets[hash % ARRAY_SIZE(lines->sets)], hash >> 32, sample,
			      false))
		return;
	struct line_key key = line_key_of(sample);
	struct line_value value = {
		.weight = sample->weight, .first_ns = sample->time_ns, .samples = 1, .late = 1
	};

	line_add_to_tally(tally, &key, &value, cpu_nodes);
}

void line_log_init(struct line_log *log, size_t limit)
{
	*log = (struct line_log){
		.accesses = TABLE(struct logged_access, value),
		.snooped = TABLE_SET(uint64_t),
		.limit = limit,
	};
}

void line_log_deinit(struct line_log *log)
{
	table_clear(&log->accesses);
	table_clear(&log->snooped);
}

/* By address alone: the analysis tells processes apart, and joins those that share memory. */
static bool is_quiet(void *record, void *context)
{
	const struct logged_access *access = record;
	const struct line_log *log = context;
	uint64_t line = access->key.address >> LINE_SHIFT;

	return !table_find(&log->snooped, &line);
}

/* Snooped lines may fill half of the log, so that dropping the others always makes room. */
static struct logged_access *entry_for(struct line_log *log, const struct line_key *key)
{
	struct logged_access *access = table_find(&log->accesses, key);

	if (access || log->lost_samples)
		return access;
	if (log->accesses.count >= log->limit) {
		table_remove_if(&log->accesses, is_quiet, log);
		if (log->accesses.count > log->limit / 2)
			return NULL;
	}
	return table_put(&log->accesses, key, NULL);
}

void line_log_add(struct line_log *log, const struct sample *sample)
{
	if (!line_can_count(sample) || !sample->key.data_source)
		return;
	struct line_key key = line_key_of(sample);
	struct logged_access *access = entry_for(log, &key);
	uint64_t line = key.address >> LINE_SHIFT;

	if (!access) {
		log->lost_samples++;
		return;
	}
	if (key.data_source & DATA_CONTENDED)
		table_put(&log->snooped, &line, NULL);
	if (!access->value.samples++)
		access->value.first_ns = sample->time_ns;
	access->value.weight += sample->weight;
	access->value.latency_cycles += sample->latency_cycles;
	access->value.latency_samples += sample->latency_cycles != 0;
}

void line_log_flush(struct line_log *log, struct tally *tally, const uint16_t *cpu_nodes)
{
	table_each(struct logged_access, access, &log->accesses)
		if (!is_quiet(access, log))
			line_add_to_tally(tally, &access->key, &access->value, cpu_nodes);
	tally_run(tally)->lost_line_samples += log->lost_samples;
	log->lost_samples = 0;
	line_log_deinit(log);
}
