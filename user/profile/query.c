#include "profile/query.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "profile/pmu.h"

/*
 * A group is one word for each key, then its totals. A word is 0 for unknown, a name id with the
 * value's number above it, or the number plus 1.
 */
typedef uint64_t packed_value;

enum {
	MOST_BOUNDED_GROUPS = 120000,
	NAMED_GROUPS = MOST_BOUNDED_GROUPS / 2,
};

/* Spares hashing a name for each row. It holds while one profile is added, whose texts stay put. */
struct name_cache {
	struct {
		const char *text;
		name_id id;
	} slots[4096];
};

static void keep_latest(struct run_totals *totals, const struct profile *profile,
			const struct profile_run *run)
{
	totals->latest_unix_ns = run->start_unix_ns;
	totals->cpus = run->cpus;
	snprintf(totals->host, sizeof(totals->host), "%s", profile_text(profile, run->host) ?: "");
	snprintf(totals->source_note, sizeof(totals->source_note), "%s",
		 profile_text(profile, run->source_note) ?: "");
	snprintf(totals->thp_enabled, sizeof(totals->thp_enabled), "%s",
		 profile_text(profile, run->thp_enabled) ?: "");
}

void run_totals_add(struct run_totals *totals, const struct profile *profile)
{
	vec_each(run, &profile->runs) {
		const char *host = profile_text(profile, run->host) ?: "";

		if (!totals->runs++)
			totals->first_unix_ns = run->start_unix_ns;
		else if (strncmp(host, totals->host, sizeof(totals->host) - 1) != 0)
			totals->several_hosts = true;
		if (run->start_unix_ns >= totals->latest_unix_ns)
			keep_latest(totals, profile, run);
		totals->snapshots += !run->is_continuation;
		totals->unit = run->unit;
		totals->is_undated |= run->is_undated;
		totals->sources |= 1U << run->source;
		totals->first_unix_ns = MIN(totals->first_unix_ns, run->start_unix_ns);
		totals->last_unix_ns =
			MAX(totals->last_unix_ns, run->start_unix_ns + run->duration_ns);
		totals->duration_ns += run->duration_ns;
		totals->taken += run->taken;
		totals->in_bpf += run->in_bpf;
		for (enum loss reason = 0; reason < LOSS_COUNT; reason++) {
			totals->lost += run->lost[reason];
			totals->lost_by_reason[reason] += run->lost[reason];
			totals->pmu_lost += run->pmu.counts.lost[reason];
		}
		totals->pmu_sources |= run->pmu.source ? 1U << run->pmu.source : 0;
		totals->pmu_taken += run->pmu.counts.taken;
		totals->lost_process_records += run->lost_process_records;
		totals->own_cpu_ns += run->own_cpu_ns;
		totals->own_peak_bytes = MAX(totals->own_peak_bytes, run->own_peak_bytes);
	}
}

static struct short_text list_sources(unsigned int sources)
{
	struct short_text out = { "" };

	for (unsigned int source = 0; source < source_words.count; source++) {
		size_t used = strlen(out.text);

		if (sources & 1U << source)
			snprintf(out.text + used, sizeof(out.text) - used, "%s%s", used ? "+" : "",
				 word_of(&source_words, source));
	}
	return out;
}

struct short_text run_totals_source(const struct run_totals *totals)
{
	return totals->unit == UNIT_EVENTS ? (struct short_text){ "perf" }
					   : list_sources(totals->sources);
}

struct short_text run_totals_pmu(const struct run_totals *totals)
{
	return list_sources(totals->pmu_sources);
}

struct query *query_create(struct key_list keys, const struct filter *filter)
{
	struct query *query = mem_alloc(1, sizeof(*query));
	uint32_t key_bytes = keys.count * sizeof(packed_value);

	query->keys = keys;
	query->filter = filter;
	query->groups = (struct table){ .record_bytes = key_bytes + sizeof(struct totals),
					.key_bytes = key_bytes };
	return query;
}

void query_destroy(struct query *query)
{
	if (!query)
		return;
	names_clear(&query->names);
	table_clear(&query->groups);
	free(query->order);
	free(query);
}

static struct totals *totals_of(const struct query *query, const packed_value *group)
{
	return (struct totals *)(group + query->keys.count);
}

static packed_value pack(const struct query *query, enum key key, struct key_value value,
			 name_id name)
{
	if (!value.known)
		return 0;
	if (key == KEY_TYPE && query->types_by_name)
		return name;
	if (key == KEY_TIME && query->step_seconds)
		value.number -= value.number % query->step_seconds;
	return value_has_text(key_infos[key].kind) ? value.number << 32 | name : value.number + 1;
}

static struct key_value unpack(const struct query *query, enum key key, packed_value packed)
{
	if (!packed)
		return (struct key_value){ 0 };
	if (!value_has_text(key_infos[key].kind))
		return (struct key_value){ true, NULL, packed - 1 };
	return (struct key_value){ true, names_text(&query->names, (name_id)packed), packed >> 32 };
}

static uint32_t add_packed(struct query *query, const packed_value *key,
			   const struct totals *totals)
{
	const packed_value *group = table_put(&query->groups, key, NULL);

	totals_add(totals_of(query, group), totals);
	totals_add(&query->total, totals);
	return table_id(&query->groups, group);
}

static name_id cached_name(struct query *query, struct name_cache *cache, const char *text)
{
	size_t at = (uintptr_t)text / 4 % ARRAY_SIZE(cache->slots);

	if (!text)
		return 0;
	if (cache->slots[at].text != text) {
		cache->slots[at].text = text;
		cache->slots[at].id = names_add(&query->names, text);
	}
	return cache->slots[at].id;
}

static void note_near_miss(struct query *query, const struct profile *profile,
			   const struct profile_row *row)
{
	const struct condition *first = query->filter->conditions.items;
	struct suggestion *near = &query->near_miss;

	if (query->total.samples || first->negated || !first->value.text)
		return;
	const char *text = key_value_of(first->key, profile, row).text;

	if (!text)
		return;
	near->typed = type_name_without_tag(first->value.text);
	text = type_name_without_tag(text);
	suggestion_offer(near, text);
	if (near->best == text) {
		snprintf(query->near_text, sizeof(query->near_text), "%s", text);
		near->best = query->near_text;
	}
}

/* The kernel's memory keeps its name, since reports tell it from the programs'. */
static bool may_lose_name(enum key key, struct key_value value, bool for_all_keys)
{
	if (!value.text || (key == KEY_MAPPING && !strcmp(value.text, "[kernel]")))
		return false;
	return for_all_keys || key == KEY_COMM || key == KEY_MAPPING;
}

static void join_light_groups(struct query *query, bool for_all_keys)
{
	scoped_query *large = mem_alloc(1, sizeof(*large));

	mem_return_large_blocks();
	query_sort(query, ORDER_WEIGHT);
	*large = *query;
	query->names = (struct names){ 0 };
	query->groups =
		(struct table){ large->groups.record_bytes, .key_bytes = large->groups.key_bytes };
	query->order = NULL;
	query->ordered = 0;
	query->total = (struct totals){ 0 };
	query_each(group, large) {
		for (enum key key = 0; group.rank >= NAMED_GROUPS && key < KEY_COUNT; key++)
			if (may_lose_name(key, group.values[key], for_all_keys))
				group.values[key] = (struct key_value){ true, QUERY_OTHER, 0 };
		query_add_values(query, group.values, &group.totals);
	}
}

uint64_t query_weight_of_other(const struct query *query)
{
	struct query_group group;
	uint64_t weight = 0;

	for (size_t i = 0; query->has_other && query_group(query, i, &group); i++) {
		bool is_other = false;

		for (enum key key = 0; key < KEY_COUNT; key++)
			is_other |= !strcmp(group.values[key].text ?: "", QUERY_OTHER);
		weight += is_other ? group.totals.weight : 0;
	}
	return weight;
}

static uint32_t add_row(struct query *query, struct name_cache *cache,
			const struct profile *profile, const struct profile_row *row,
			struct totals totals)
{
	packed_value packed[KEY_COUNT];

	for (size_t i = 0; i < query->keys.count; i++) {
		enum key key = query->keys.items[i];
		struct key_value value = key_value_of(key, profile, row);

		packed[i] = pack(query, key, value, cached_name(query, cache, value.text));
	}
	return add_packed(query, packed, &totals);
}

static void join_pmu(struct query *query, struct name_cache *cache, const struct profile *profile,
		     uint32_t *ids)
{
	table_each(const struct profile_row, row, &profile->pmu_rows)
		if (row->totals.weight && filter_matches(query->filter, profile, row))
			ids[table_id(&profile->pmu_rows, row) - 1] =
				add_row(query, cache, profile, row, row_joined_totals(row));
}

uint32_t *query_add_numbering(struct query *query, const struct profile *profile)
{
	uint32_t *ids = mem_alloc(profile->rows.count + profile->pmu_rows.count + 1, sizeof(*ids));
	struct name_cache cache = { 0 };

	if (query->is_bounded && query->groups.count > MOST_BOUNDED_GROUPS) {
		join_light_groups(query, false);
		if (query->groups.count > (NAMED_GROUPS + MOST_BOUNDED_GROUPS) / 2)
			join_light_groups(query, true);
		query->has_other = true;
	}
	run_totals_add(&query->runs, profile);
	table_each(const struct profile_row, row, &profile->rows) {
		if (!row->totals.samples)
			continue;
		if (filter_matches(query->filter, profile, row))
			ids[table_id(&profile->rows, row) - 1] =
				add_row(query, &cache, profile, row, row_own_totals(row));
		else
			note_near_miss(query, profile, row);
	}
	if (query->joins_pmu && filter_can_join(query->filter))
		join_pmu(query, &cache, profile, ids + profile->rows.count);
	return ids;
}

void query_add(struct query *query, const struct profile *profile)
{
	free(query_add_numbering(query, profile));
}

static bool is_unsampled(void *group, void *query)
{
	return !totals_of(query, group)->samples;
}

void query_drop_unsampled(struct query *query)
{
	if (!query->total.weight_apart)
		return;
	table_remove_if(&query->groups, is_unsampled, query);
	query->ordered = 0;
}

uint32_t query_add_values(struct query *query, const struct key_value *values,
			  const struct totals *totals)
{
	packed_value packed[KEY_COUNT];

	for (size_t i = 0; i < query->keys.count; i++) {
		enum key key = query->keys.items[i];

		packed[i] =
			pack(query, key, values[key], names_add(&query->names, values[key].text));
	}
	return add_packed(query, packed, totals);
}

const struct totals *query_find(const struct query *query, const struct key_value *values)
{
	packed_value packed[KEY_COUNT];

	for (size_t i = 0; i < query->keys.count; i++) {
		enum key key = query->keys.items[i];
		name_id name = names_find(&query->names, values[key].text);

		if (values[key].text && !name)
			return NULL;
		packed[i] = pack(query, key, values[key], name);
	}
	const packed_value *group = table_find(&query->groups, packed);

	return group ? totals_of(query, group) : NULL;
}

struct query *query_regroup(const struct query *query, struct key_list keys)
{
	struct query *coarser = query_create(keys, NULL);

	coarser->runs = query->runs;
	query_each(group, query)
		query_add_values(coarser, group.values, &group.totals);
	query_sort(coarser, ORDER_WEIGHT);
	return coarser;
}

struct ordering {
	const struct query *query;
	enum query_order order;
};

static int compare_values(const struct query *query, const packed_value *a, const packed_value *b,
			  size_t column)
{
	enum key key = query->keys.items[column];

	if (a[column] == b[column])
		return 0;
	return key_value_compare(unpack(query, key, a[column]), unpack(query, key, b[column]));
}

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const struct query *query = ordering->query;
	const packed_value *a = table_at(&query->groups, *(const uint32_t *)left);
	const packed_value *b = table_at(&query->groups, *(const uint32_t *)right);
	const struct totals *of_a = totals_of(query, a), *of_b = totals_of(query, b);
	int order = 0;

	for (size_t i = 0; ordering->order == ORDER_TIME && i < query->keys.count; i++)
		if (query->keys.items[i] == KEY_TIME)
			order = compare_values(query, a, b, i);
	if (ordering->order == ORDER_LATENCY)
		order = compare_numbers(totals_waiting(of_b), totals_waiting(of_a));
	order = order ?: compare_numbers(of_b->weight, of_a->weight);
	order = order ?: compare_numbers(of_b->samples, of_a->samples);
	for (size_t i = 0; !order && i < query->keys.count; i++)
		order = compare_values(query, a, b, i);
	return order;
}

void query_sort(struct query *query, enum query_order order)
{
	query->ordered = query->groups.count;
	query->order = mem_resize(query->order, query->ordered + 1, sizeof(*query->order));
	for (uint32_t i = 0; i < query->ordered; i++)
		query->order[i] = i + 1;
	qsort_r(query->order, query->ordered, sizeof(*query->order), compare_groups,
		&(struct ordering){ query, order });
}

bool query_group(const struct query *query, size_t index, struct query_group *group)
{
	if (index >= query->groups.count)
		return false;
	const packed_value *packed =
		table_at(&query->groups, index < query->ordered ? query->order[index] : index + 1);

	*group = (struct query_group){ .totals = *totals_of(query, packed), .rank = index };
	for (size_t i = 0; i < query->keys.count; i++)
		group->values[query->keys.items[i]] =
			unpack(query, query->keys.items[i], packed[i]);
	return true;
}
