/*
 * The views that sqlite3 users read. We never run them ourselves. Columns keep their places for
 * ever, so a key that `sample_columns` does not list is added after them.
 */
#include <stdio.h>

#include "profile/keys.h"
#include "profile/snapshot_format.h"

#define HEX(address) "printf('0x%x'," address ")"
#define JOIN(table, alias, id) " LEFT JOIN raw_" table " " alias " ON " alias ".id=" id

struct view_column {
	const char *name, *expression;
	const struct words *words;  /* that the expression's number is spelled in */
	const struct key_info *key; /* if set, it gives the three above */
};

/* clang-format off */
#define COLUMN(text, sql) { .name = (text), .expression = (sql) }
#define WORD(text, sql, list) { .name = (text), .expression = (sql), .words = &(list) }
#define STORED(alias, name) COLUMN(name, alias "." name)
#define KEY(id) { .key = &key_infos[KEY_##id] }
#define SITE_COLUMNS KEY(SYMBOL), KEY(TYPE), COLUMN("field", SQL_NAME("s.field"))
#define OWNER_JOINS JOIN("processes", "p", "r.process") JOIN("sites", "s", "r.site")

static const struct view_column run_columns[] = {
	KEY(TIME), KEY(HOST),
	COLUMN("kernel", SQL_NAME("u.kernel")),
	COLUMN("cpu_model", SQL_NAME("u.cpu_model")),
	WORD("arch", "u.arch", arch_words),
	STORED("u", "cpus"),
	WORD("source", "u.source", source_words),
	WORD("unit", "u.unit", unit_words),
	STORED("u", "duration_ns"), STORED("u", "taken"),
	COLUMN("lost", "u.lost_map_full+u.lost_map_busy+u.lost_ring_full"),
	COLUMN("thp_enabled", SQL_NAME("u.thp_enabled")),
	WORD("pmu", "nullif(u.pmu_source,0)", source_words),
	{ 0 },
};

static const struct view_column sample_columns[] = {
	KEY(TIME), KEY(HOST), KEY(CGROUP), KEY(CONTAINER), KEY(POD), KEY(COMM), KEY(PID),
	COLUMN("dso_path", SQL_NAME("i.path")),
	KEY(CALLER),
	COLUMN("source_file", SQL_NAME("l.file")),
	COLUMN("source_line", "nullif(l.line,0)"),
	KEY(CODE_PAGE_SIZE), KEY(SYMBOL), KEY(TYPE), KEY(FIELD),
	COLUMN("type_size", "CASE WHEN t.bytes OR o.id IS NULL THEN t.bytes END"),
	KEY(OFFSET), KEY(VARIABLE), KEY(MAPPING),
	KEY(PAGE_SIZE), KEY(PAGE_SIZE_FROM), KEY(TLB_PAGE_SIZE), KEY(BACKING), KEY(NODE), KEY(ADDRESS),
	KEY(OP), KEY(LEVEL), KEY(HIT), KEY(REMOTE), KEY(HOPS), KEY(TLB), KEY(SNOOP), KEY(LOCKED),
	KEY(TYPE_MISS), KEY(PAGE_MISS),
	STORED("r", "samples"), STORED("r", "weight"),
	STORED("r", "latency_cycles"), STORED("r", "latency_samples"),
	{ 0 },
};

static const struct view_column region_columns[] = {
	KEY(COMM), KEY(PID),
	COLUMN("address", HEX("r.start_address")),
	STORED("r", "is_code"),
	SITE_COLUMNS,
	STORED("r", "samples"), STORED("r", "weight"), STORED("r", "huge_samples"),
	{ 0 },
};

static const struct view_column line_columns[] = {
	KEY(COMM), KEY(PID), STORED("r", "tid"), STORED("r", "cpu"),
	COLUMN("address", HEX("r.address")),
	SITE_COLUMNS,
	WORD("op", "r.op", op_words),
	WORD("snoop", "r.snoop", snoop_words),
	STORED("r", "samples"), STORED("r", "weight"),
	{ 0 },
};

/* Each view costs a snapshot its text, so this one has only what a PMU is asked about. */
static const struct view_column pmu_sample_columns[] = {
	KEY(TIME), KEY(COMM), KEY(PID), SITE_COLUMNS, KEY(MAPPING), KEY(PAGE_SIZE), KEY(OP),
	KEY(LEVEL), KEY(HIT), KEY(REMOTE), KEY(TLB), KEY(SNOOP),
	STORED("r", "samples"), COLUMN("accesses", "r.weight"), COLUMN("stores_apart", "r.weight_apart"),
	STORED("r", "latency_cycles"), STORED("r", "latency_samples"),
	{ 0 },
};

static const struct view {
	const char *name;
	const struct view_column *columns;
	const char *from;
} views[] = {
	{ "runs", run_columns, "raw_runs u" },
	{ "samples", sample_columns,
	  "raw_rows r" OWNER_JOINS JOIN("own_types", "o", "r.own_type AND NOT ifnull(s.type,0)")
	  JOIN("own_types", "h", "r.own_type") JOIN("types", "j", "h.type")
	  JOIN("types", "t", "coalesce(o.type,s.type)")
	  JOIN("runs", "u", "r.run") JOIN("facts", "f", "r.facts")
	  JOIN("images", "i", "s.image") JOIN("frames", "l", "s.frame")
	  JOIN("mappings", "m", "r.mapping") JOIN("stacks", "k", "r.stack")
	  JOIN("sites", "c", "k.site") },
	{ "regions", region_columns,
	  "raw_regions r" OWNER_JOINS JOIN("types", "t", "s.type") " WHERE r.is_code<2" },
	{ "line_accesses", line_columns,
	  "raw_line_accesses r" OWNER_JOINS JOIN("types", "t", "s.type") },
	{ "pmu_samples", pmu_sample_columns,
	  "raw_pmu_rows r" OWNER_JOINS JOIN("types", "t", "s.type") JOIN("runs", "u", "r.run")
	  JOIN("facts", "f", "r.facts") JOIN("mappings", "m", "r.mapping") },
};
/* clang-format on */

static void write_column(const char *separator, struct view_column column, FILE *out)
{
	if (column.key)
		column = (struct view_column){ column.key->name, column.key->sql, column.key->words,
					       NULL };
	fprintf(out, "%s%s%s", separator, column.words ? "CASE " : "", column.expression);
	for (size_t value = 0; column.words && value < column.words->count; value++)
		if (column.words->names[value])
			fprintf(out, " WHEN %zu THEN '%s'", value, column.words->names[value]);
	fprintf(out, "%s AS \"%s\"", column.words ? " END" : "", column.name);
}

static void write_view(const struct view *view, FILE *out)
{
	bool is_listed[KEY_COUNT] = { false };

	fprintf(out, "CREATE VIEW %s AS SELECT ", view->name);
	for (const struct view_column *column = view->columns; column->name || column->key;
	     column++) {
		write_column(column == view->columns ? "" : ",", *column, out);
		if (column->key)
			is_listed[column->key - key_infos] = true;
	}
	for (enum key key = 0; view->columns == sample_columns && key < KEY_COUNT; key++)
		if (key_infos[key].sql && !is_listed[key])
			write_column(",", (struct view_column){ .key = &key_infos[key] }, out);
	if (view->columns == sample_columns)
		write_column(",", (struct view_column)COLUMN("stores_apart", "r.weight_apart"),
			     out);
	fprintf(out, " FROM %s;", view->from);
}

char *snapshot_views_sql(void)
{
	char *sql = NULL;
	size_t length;
	FILE *out = mem_stream(&sql, &length);

	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		write_view(&views[i], out);
	fclose(out);
	return sql;
}
