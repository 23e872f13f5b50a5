#include "output/namesakes.h"

#include <stdio.h>

struct named_layout {
	name_id name;

	uint32_t layout;
	bool has_namesake;
};

struct namesakes namesakes_find(const struct query *query)
{
	struct namesakes namesakes = { query, TABLE(struct named_layout, layout) };

	if (!key_list_has(&query->keys, KEY_TYPE))
		return namesakes;
	query_each(group, query) {
		name_id name = names_find(&query->names, group.values[KEY_TYPE].text);
		bool added;
		struct named_layout *first = table_put(&namesakes.layouts, &name, &added);

		if (added)
			first->layout = group.values[KEY_TYPE].number;
		first->has_namesake |= first->layout != group.values[KEY_TYPE].number;
	}
	return namesakes;
}

void namesakes_clear(struct namesakes *namesakes)
{
	table_clear(&namesakes->layouts);
}

struct short_text namesakes_layout(const struct namesakes *namesakes, struct key_value type)
{
	name_id name = names_find(&namesakes->query->names, type.text);
	const struct named_layout *first = table_find(&namesakes->layouts, &name);
	struct short_text layout = { "" };

	if (first && first->has_namesake)
		snprintf(layout.text, sizeof(layout.text), "%08x", (uint32_t)type.number);
	return layout;
}
