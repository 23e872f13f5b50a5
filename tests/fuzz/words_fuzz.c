/* What people type, and the names that other processes choose. */
#include "agent/http.h"
#include "fuzz.h"
#include "output/json.h"
#include "output/text.h"
#include "process/cgroup.h"
#include "process/procfs.h"
#include "profile/filter.h"
#include "util/cpus.h"
#include "util/dates.h"
#include "util/units.h"

static void parse_options(const char *text)
{
	scoped(filter_clear) struct filter filter = { 0 };
	struct listen_address address;
	uint64_t number;

	parse_duration(text, &number);
	parse_size(text, &number);
	parse_count(text, &number);
	parse_time(text, 1ULL << 60, &number);
	cpu_set_parse(&(struct cpu_set){ 0 }, text);
	key_list_parse(&(struct key_list){ 0 }, text);
	filter_add(&filter, text);
	type_name_matches(text, "order");
	listen_address_parse(text, &address);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_free char *text = input_text(data, size), *safe = text_safe(text);
	json_t *name = json_name(text);

	require(name && !strpbrk(safe, "\033\r\n\a"));
	json_decref(name);
	text_width(safe);
	parse_options(text);
	container_of_cgroup(text);
	area_name_of(text);
	return 0;
}
