/* The views that sqlite3 users read. We never run them ourselves. */
#include <stdio.h>

#include "profile/snapshot_format.h"
#include "profile/words.h"
#include "util/alloc.h"

#define NAME(id) "(SELECT text FROM raw_names WHERE id=" id ")"
#define SIZE(shift) "1<<nullif(" shift ",0)"
#define FLAG(answer) "nullif(" answer ",0)-1"
#define HEX(address) "printf('0x%x'," address ")"
#define TIME "strftime('%Y-%m-%dT%H:%M:%SZ',u.start_unix_ns/1000000000,'unixepoch')"
#define JOIN(table, alias, id) " LEFT JOIN raw_" table " " alias " ON " alias ".id=" id

struct view_column {
	const char *name, *expression;
	const struct words *words; /* that the expression's number is spelled in */
};

/* clang-format off */
#define PROCESS_COLUMNS { "comm", NAME("p.comm"), NULL }, { "pid", "p.pid", NULL }
#define DATA_COLUMNS \
	{ "symbol", NAME("s.symbol"), NULL }, \
	{ "type", NAME("t.name"), NULL }, \
	{ "field", NAME("s.field"), NULL }
#define SITE_JOINS JOIN("processes", "p", "r.process") JOIN("sites", "s", "r.site") \
	JOIN("types", "t", "s.type")

static const struct view_column run_columns[] = {
	{ "time", TIME, NULL },
	{ "host", NAME("u.host"), NULL },
	{ "kernel", NAME("u.kernel"), NULL },
	{ "cpu_model", NAME("u.cpu_model"), NULL },
	{ "arch", "u.arch", &arch_words },
	{ "cpus", "u.cpus", NULL },
	{ "source", "u.source", &source_words },
	{ "unit", "u.unit", &unit_words },
	{ "duration_ns", "u.duration_ns", NULL },
	{ "taken", "u.taken", NULL },
	{ "lost", "u.lost_map_full+u.lost_map_busy+u.lost_ring_full", NULL },
	{ "thp_enabled", NAME("u.thp_enabled"), NULL },
	{ 0 },
};

static const struct view_column sample_columns[] = {
	{ "time", TIME, NULL },
	{ "host", NAME("u.host"), NULL },
	{ "cgroup", NAME("p.cgroup"), NULL },
	{ "container", NAME("p.container"), NULL },
	{ "pod", NAME("p.pod"), NULL },
	PROCESS_COLUMNS,
	{ "dso_path", NAME("i.path"), NULL },
	{ "caller", NAME("c.symbol"), NULL },
	{ "source_file", NAME("l.file"), NULL },
	{ "source_line", "nullif(l.line,0)", NULL },
	{ "code_page_size", SIZE("f.code_page_shift"), NULL },
	DATA_COLUMNS,
	{ "type_size", "t.bytes", NULL },
	{ "offset", "CASE WHEN s.type THEN s.type_offset END", NULL },
	{ "variable", NAME("s.variable"), NULL },
	{ "mapping", NAME("m.name"), NULL },
	{ "page_size", SIZE("f.page_shift"), NULL },
	{ "page_size_from", "f.page_size_from", &page_from_words },
	{ "tlb_page_size", SIZE("f.tlb_page_shift"), NULL },
	{ "backing", "f.backing", &backing_words },
	{ "node", "nullif(f.node,0)-1", NULL },
	{ "address", "f.address_quality", &address_words },
	{ "op", "f.op", &op_words },
	{ "level", "f.level", &level_words },
	{ "hit", FLAG("f.hit"), NULL },
	{ "remote", FLAG("f.remote"), NULL },
	{ "hops", "nullif(f.hops,0)-1", NULL },
	{ "tlb", "f.tlb_hit", &tlb_words },
	{ "snoop", "f.snoop", &snoop_words },
	{ "locked", FLAG("f.locked"), NULL },
	{ "type_miss", "s.type_miss", &type_miss_words },
	{ "page_miss", "f.page_miss", &page_miss_words },
	{ "samples", "r.samples", NULL },
	{ "weight", "r.weight", NULL },
	{ "latency_cycles", "r.latency_cycles", NULL },
	{ "latency_samples", "r.latency_samples", NULL },
	{ 0 },
};

static const struct view_column region_columns[] = {
	PROCESS_COLUMNS,
	{ "address", HEX("r.start_address"), NULL },
	{ "is_code", "r.is_code", NULL },
	DATA_COLUMNS,
	{ "samples", "r.samples", NULL },
	{ "weight", "r.weight", NULL },
	{ "huge_samples", "r.huge_samples", NULL },
	{ 0 },
};

static const struct view_column line_columns[] = {
	PROCESS_COLUMNS,
	{ "tid", "r.tid", NULL },
	{ "cpu", "r.cpu", NULL },
	{ "address", HEX("r.address"), NULL },
	DATA_COLUMNS,
	{ "op", "r.op", &op_words },
	{ "snoop", "r.snoop", &snoop_words },
	{ "samples", "r.samples", NULL },
	{ "weight", "r.weight", NULL },
	{ 0 },
};

static const struct view {
	const char *name;
	const struct view_column *columns;
	const char *from;
} views[] = {
	{ "runs", run_columns, "raw_runs u" },
	{ "samples", sample_columns,
	  "raw_rows r" SITE_JOINS JOIN("runs", "u", "r.run") JOIN("facts", "f", "r.facts")
	  JOIN("images", "i", "s.image") JOIN("frames", "l", "s.frame")
	  JOIN("mappings", "m", "r.mapping") JOIN("stacks", "k", "r.stack")
	  JOIN("sites", "c", "k.site") },
	{ "regions", region_columns, "raw_regions r" SITE_JOINS },
	{ "line_accesses", line_columns, "raw_line_accesses r" SITE_JOINS },
};
/* clang-format on */

static void write_expression(const struct view_column *column, FILE *out)
{
	if (!column->words) {
		fputs(column->expression, out);
		return;
	}
	fprintf(out, "CASE %s", column->expression);
	for (size_t value = 0; value < column->words->count; value++)
		if (column->words->names[value])
			fprintf(out, " WHEN %zu THEN '%s'", value, column->words->names[value]);
	fputs(" END", out);
}

char *snapshot_views_sql(void)
{
	char *sql = NULL;
	size_t length;
	FILE *out = open_memstream(&sql, &length);

	for (const struct view *view = views; out && view < views + ARRAY_SIZE(views); view++) {
		fprintf(out, "CREATE VIEW %s AS SELECT ", view->name);
		for (const struct view_column *column = view->columns; column->name; column++) {
			write_expression(column, out);
			fprintf(out, " AS \"%s\"%s", column->name, column[1].name ? "," : "");
		}
		fprintf(out, " FROM %s;", view->from);
	}
	if (out)
		fclose(out);
	return sql;
}
