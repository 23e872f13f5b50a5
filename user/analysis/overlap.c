#include "analysis/overlap.h"

#include "util/scope.h"

enum {
	MOST_PARTS = 1 << 14,
};

/* A site's wave is a number within its function, whose name other binaries may have too. */
struct wave_key {
	name_id path, build_id, function;
	uint32_t number;
};

/* The loads of one object in one wave. Its fields come in together, so the heaviest names it. */
struct part {
	struct wave_key wave;
	name_id type, variable;

	name_id data;
	uint64_t weight, data_weight;
	bool is_scattered;
};

struct wave {
	struct wave_key key;

	const struct part *first, *second;
};

void overlaps_init(struct overlaps *overlaps, const struct filter *filter)
{
	*overlaps = (struct overlaps){ filter, .parts = TABLE(struct part, data) };
}

void overlaps_deinit(struct overlaps *overlaps)
{
	names_clear(&overlaps->names);
	table_clear(&overlaps->parts);
}

static name_id name_of(struct overlaps *overlaps, enum key key, const struct profile *profile,
		       const struct profile_row *row)
{
	return names_add(&overlaps->names, key_value_of(key, profile, row).text);
}

static struct wave_key wave_of(struct overlaps *overlaps, const struct profile *profile,
			       const struct profile_site *site)
{
	const struct profile_image *image = table_at(&profile->images, site->image);

	return (struct wave_key){
		names_add(&overlaps->names, profile_text(profile, image->path)),
		names_add(&overlaps->names, profile_text(profile, image->build_id)),
		names_add(&overlaps->names, profile_text(profile, site->symbol)),
		site->wave,
	};
}

static void add_row(struct overlaps *overlaps, const struct profile *profile,
		    const struct profile_row *row, const struct profile_site *site)
{
	name_id data = name_of(overlaps, KEY_DATA, profile, row);

	/* With neither a type nor an address, it may be the very object that the other load has. */
	if (!data)
		return;
	struct part key = { wave_of(overlaps, profile, site),
			    name_of(overlaps, KEY_TYPE, profile, row) ?: data,
			    .variable = name_of(overlaps, KEY_VARIABLE, profile, row) };
	struct part *part = overlaps->parts.count < MOST_PARTS
				    ? table_put(&overlaps->parts, &key, NULL)
				    : table_find(&overlaps->parts, &key);

	if (!part)
		return;
	part->weight += row->totals.weight;
	part->is_scattered |= row->facts.locality == LOCALITY_SCATTERED;
	if (row->totals.weight >= part->data_weight) {
		part->data = data;
		part->data_weight = row->totals.weight;
	}
}

/* An access that overwrote its address has no locality, but the other of its pair may. */
static bool may_miss(const struct profile_row *row)
{
	return row->facts.locality == LOCALITY_SCATTERED ||
	       row->facts.page_miss == PAGE_MISS_ADDRESS_OVERWRITTEN;
}

void overlaps_add(struct overlaps *overlaps, const struct profile *profile)
{
	table_each(const struct profile_row, row, &profile->rows) {
		const struct profile_site *site = table_at(&profile->sites, row->site);

		if (site && site->wave && site->image && site->symbol && may_miss(row) &&
		    filter_matches(overlaps->filter, profile, row))
			add_row(overlaps, profile, row, site);
	}
}

static void rank(struct wave *wave, const struct part *part)
{
	if (!wave->first || part->weight > wave->first->weight) {
		wave->second = wave->first;
		wave->first = part;
	} else if (!wave->second || part->weight > wave->second->weight) {
		wave->second = part;
	}
}

static uint64_t weight_of(const struct wave *wave)
{
	return wave && wave->second && wave->first->data != wave->second->data &&
			       (wave->first->is_scattered || wave->second->is_scattered)
		       ? wave->first->weight + wave->second->weight
		       : 0;
}

static struct overlap_part describe(const struct overlaps *overlaps, const struct part *part)
{
	return (struct overlap_part){ names_text(&overlaps->names, part->data), part->weight };
}

bool overlaps_find_heaviest(const struct overlaps *overlaps, struct overlap *heaviest)
{
	scoped(table_clear) struct table waves = TABLE(struct wave, first);
	const struct wave *top = NULL;

	table_each(const struct part, part, &overlaps->parts)
		rank(table_put(&waves, &part->wave, NULL), part);
	table_each(const struct wave, wave, &waves)
		top = weight_of(wave) > weight_of(top) ? wave : top;
	if (top)
		*heaviest = (struct overlap){ names_text(&overlaps->names, top->key.function),
					      { describe(overlaps, top->first),
						describe(overlaps, top->second) } };
	return top;
}
