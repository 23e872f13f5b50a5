#include "profile/snapshot_tables.h"

#include <errno.h>
#include <string.h>

#include "profile/member_codec.h"
#include "profile/schema.h"
#include "profile/snapshot_format.h"
#include "util/scope.h"

/* Each record takes some bytes of the file. More records than that means pages that repeat. */
enum {
	SMALLEST_RECORD_BYTES = 6,
	MOST_RESERVED_RECORDS = 1 << 16
};

struct loaded {
	uint32_t id; /* in the profile, where records may have been combined */
	uint32_t depth;
};

struct loader {
	sqlite3 *db;
	struct snapshot_request *request;
	struct profile *profile;
	int64_t bytes_left;
	struct table_reader *reader;
	sqlite3_stmt *names;
	VEC(name_id) name_ids;
	VEC(struct access_facts) facts;
	VEC(struct loaded) records[RECORD_KINDS]; /* by id in the file */
};

/* The columns of one table that are being read, in the order of the values that SQLite hands us. */
struct table_reader {
	struct loader *loader;
	enum record_kind kind;
	const struct column *columns[MOST_COLUMNS];
	size_t count;
	int error;
};

static int damaged(struct loader *loader, const char *how, const char *where)
{
	snprintf(loader->request->problem, sizeof(loader->request->problem),
		 "it is damaged (%s in %s)", how, where);
	return -EBADMSG;
}

/* Reading a generated column would run the file's own expression, once for each record. */
static bool has_only_stored_columns(sqlite3 *db, const char *table)
{
	enum {
		DEFAULT_VALUE = 4,
		HIDDEN = 6,
		LONGEST_DEFAULT = 32
	};
	scoped_free char *sql = str_format("PRAGMA table_xinfo(%s)", table);
	sqlite3_stmt *columns = NULL;
	bool stored = true;

	sqlite3_prepare_v2(db, sql, -1, &columns, NULL);
	while (stored && sqlite3_step(columns) == SQLITE_ROW)
		stored = !sqlite3_column_int(columns, HIDDEN) &&
			 sqlite3_column_bytes(columns, DEFAULT_VALUE) <= LONGEST_DEFAULT;
	sqlite3_finalize(columns);
	return stored;
}

static int select_all(struct loader *loader, const char *table, sqlite3_stmt **statement)
{
	scoped_free char *sql = str_format("SELECT * FROM %s NOT INDEXED", table);

	if (sqlite3_prepare_v2(loader->db, sql, -1, statement, NULL))
		return damaged(loader, sqlite3_errmsg(loader->db), "its schema");
	if (!has_only_stored_columns(loader->db, table))
		return damaged(loader, "a computed column", table);
	return 0;
}

static bool load_name(struct loader *loader, sqlite3_stmt *statement)
{
	const char *text = (const char *)sqlite3_column_text(statement, 1);
	int length = sqlite3_column_bytes(statement, 1);

	loader->bytes_left -= length + 1;
	if (!text || length > SNAPSHOT_LONGEST_NAME || loader->bytes_left < 0 ||
	    sqlite3_column_int64(statement, 0) != (int64_t)loader->name_ids.count + 1)
		return false;
	vec_push(&loader->name_ids, profile_name(loader->profile, text));
	return true;
}

/* Names are loaded as records ask for them: a snapshot outside the period costs only a few. */
static bool resolve_name(struct loader *loader, uint64_t *value)
{
	while (loader->name_ids.count < *value)
		if (sqlite3_step(loader->names) != SQLITE_ROW || !load_name(loader, loader->names))
			return false;
	*value = *value ? loader->name_ids.items[*value - 1] : 0;
	return true;
}

static bool resolve_id(const struct loader *loader, enum record_kind target, uint64_t *value)
{
	if (*value > loader->records[target].count)
		return false;
	*value = *value ? loader->records[target].items[*value - 1].id : 0;
	return true;
}

static bool set_column(struct loader *loader, const struct column *column, uint64_t value,
		       union record *record)
{
	switch (column->kind) {
	case COLUMN_NUMBER:
		break;
	case COLUMN_SHIFT:
		if (value >= 64)
			return false;
		break;
	case COLUMN_WORD:
		value = value < column->words->count ? value : 0;
		break;
	case COLUMN_NAME:
		if (!resolve_name(loader, &value))
			return false;
		break;
	case COLUMN_ID:
		if (!resolve_id(loader, column->target, &value))
			return false;
		break;
	case COLUMN_FACTS:
		if (value - 1 >= loader->facts.count)
			return false;
		record->row.facts = loader->facts.items[value - 1];
		return true;
	}
	column_set(column, record, value);
	return true;
}

/* What is wrong with a record whose columns are each valid, or NULL. */
static const char *fault_of(const struct loader *loader, enum record_kind kind,
			    const union record *record)
{
	const struct profile *profile = loader->profile;

	if (kind == RECORD_RUN && record->run.unit >= unit_words.count)
		return "an unknown unit";
	if (kind == RECORD_RUN && profile->runs.count &&
	    record->run.unit != profile->runs.items[0].unit)
		return "mixed units";
	if ((kind == RECORD_ROW || kind == RECORD_PMU_ROW) && !record->row.run)
		return "a row with no run";
	if (kind == RECORD_RUN && record->run.pmu.source && record->run.unit != UNIT_CPU_TIME)
		return "a PMU beside no timer";
	if (kind == RECORD_STACK && !record->stack.site)
		return "a caller with no location";
	if (kind == RECORD_OWN_TYPE && !record->own_type.type)
		return "a field with no type";
	if (kind == RECORD_TYPE && !record->type.name)
		return "a type with no name";
	return loader->bytes_left < 0 ? "more records than the file can hold" : NULL;
}

/* `values` are the id and then the reader's columns. */
static int load_record(const struct table_reader *reader, sqlite3_value **values)
{
	struct loader *loader = reader->loader;
	enum record_kind kind = reader->kind;
	const char *table = record_schemas[kind].table;
	struct loaded loaded = { 0 };
	union record record;

	memset(&record, 0, record_schemas[kind].bytes);
	if (sqlite3_value_int64(values[0]) != (int64_t)loader->records[kind].count + 1)
		return damaged(loader, "a missing record", table);
	for (size_t i = 0; i < reader->count; i++) {
		const struct column *column = reader->columns[i];
		uint64_t value = sqlite3_value_int64(values[i + 1]);

		if (!set_column(loader, column, value, &record))
			return damaged(loader, "a value out of range", table);
		if (column->kind == COLUMN_ID && column->target == kind && value)
			loaded.depth = loader->records[kind].items[value - 1].depth + 1;
	}
	loader->bytes_left -= SMALLEST_RECORD_BYTES;
	const char *fault = loaded.depth >= SNAPSHOT_LONGEST_CHAIN
				    ? "a chain of over 1,024 frames"
				    : fault_of(loader, kind, &record);

	if (fault)
		return damaged(loader, fault, table);
	if (kind == RECORD_FACTS)
		vec_push(&loader->facts, record.facts);
	loaded.id = record_store(loader->profile, kind, &record);
	vec_push(&loader->records[kind], loaded);
	return 0;
}

static void take_record(sqlite3_context *context, int count, sqlite3_value **values)
{
	struct table_reader *reader = ((struct loader *)sqlite3_user_data(context))->reader;

	(void)count;
	if ((reader->error = load_record(reader, values)))
		sqlite3_result_error_code(context, SQLITE_CORRUPT);
}

static void take_nothing(sqlite3_context *context)
{
	(void)context;
}

/* Most snapshots have nothing in an optional table, and each column that is read costs time. */
static bool is_worth_referring_to(const struct loader *loader, enum record_kind target)
{
	return record_is_wanted(target, loader->request->parts) &&
	       (!record_schemas[target].may_be_missing || loader->records[target].count);
}

/* Chooses the columns that are wanted and that the file has. The others stay 0. */
static char *plan_query(struct table_reader *reader)
{
	const struct record_schema *schema = &record_schemas[reader->kind];
	sqlite3_str *sql = sqlite3_str_new(NULL);

	sqlite3_str_appendall(sql, "SELECT take(id");
	for (const struct column *column = schema->columns; column->name; column++) {
		if ((column->part & ~reader->loader->request->parts) ||
		    (column->kind == COLUMN_ID &&
		     !is_worth_referring_to(reader->loader, column->target)) ||
		    sqlite3_table_column_metadata(reader->loader->db, NULL, schema->table,
						  column->name, NULL, NULL, NULL, NULL, NULL))
			continue;
		reader->columns[reader->count++] = column;
		sqlite3_str_appendf(sql, ",%s", column->name);
	}
	sqlite3_str_appendf(sql, ") FROM %s NOT INDEXED", schema->table);
	return sqlite3_str_finish(sql);
}

/* The last id. It is only a hint, and a hostile one must cost little. */
static uint32_t expected_records(const struct loader *loader, const char *table)
{
	scoped_free char *sql = str_format("SELECT max(rowid) FROM %s", table);
	sqlite3_stmt *statement = NULL;
	uint64_t count = 0;

	sqlite3_prepare_v2(loader->db, sql, -1, &statement, NULL);
	if (sqlite3_step(statement) == SQLITE_ROW)
		count = sqlite3_column_int64(statement, 0);
	sqlite3_finalize(statement);
	return count < MOST_RESERVED_RECORDS ? count : MOST_RESERVED_RECORDS;
}

/* Records reach us through an aggregate function, at half the cost of stepping through them. */
static int load_table(struct loader *loader, enum record_kind kind)
{
	const char *table = record_schemas[kind].table;
	struct table_reader reader = { .loader = loader, .kind = kind };

	if (record_schemas[kind].may_be_missing &&
	    sqlite3_table_column_metadata(loader->db, NULL, table, NULL, NULL, NULL, NULL, NULL,
					  NULL))
		return 0;
	if (!has_only_stored_columns(loader->db, table))
		return damaged(loader, "a computed column", table);
	if (kind == RECORD_FRAME || kind == RECORD_SITE || kind == RECORD_ROW)
		table_reserve(record_table(loader->profile, kind), expected_records(loader, table));
	char *sql = plan_query(&reader);

	loader->reader = &reader;
	int result = sqlite3_exec(loader->db, sql, NULL, NULL, NULL);

	loader->reader = NULL;
	sqlite3_free(sql);
	return reader.error ?: result ? damaged(loader, sqlite3_errmsg(loader->db), table) : 0;
}

static int load_members(struct loader *loader)
{
	sqlite3_stmt *statement = NULL;
	int error = select_all(loader, SNAPSHOT_LAYOUTS_TABLE, &statement);
	struct packed_members packed = { 0 };

	if (!error && sqlite3_step(statement) == SQLITE_ROW) {
		packed.inflated_length = sqlite3_column_int64(statement, 1);
		packed.bytes = sqlite3_column_blob(statement, 2);
		packed.length = sqlite3_column_bytes(statement, 2);
	}
	if (!error && !members_unpack(packed, loader->profile))
		error = damaged(loader, "unreadable members", SNAPSHOT_LAYOUTS_TABLE);
	sqlite3_finalize(statement);
	return error;
}

static int check_members(struct loader *loader)
{
	uint64_t claimed = 0, count = loader->profile->members.count;

	table_each(struct profile_type, type, &loader->profile->types) {
		if (!(loader->request->parts & PART_MEMBERS))
			type->first_member = type->member_count = 0;
		claimed += type->member_count;
		if ((uint64_t)type->first_member + type->member_count > count || claimed > count)
			return damaged(loader, "a missing member", "raw_types");
	}
	return 0;
}

bool run_is_in_period(const struct profile_run *run, uint64_t since_unix_ns, uint64_t until_unix_ns)
{
	uint64_t middle = run->start_unix_ns + run->duration_ns / 2;

	return middle >= since_unix_ns && (!until_unix_ns || middle < until_unix_ns);
}

static int load_all(struct loader *loader)
{
	const struct snapshot_request *request = loader->request;
	bool in_period = false;
	int error = select_all(loader, SNAPSHOT_NAMES_TABLE, &loader->names)
			    ?: load_table(loader, RECORD_RUN);

	if (error || !loader->profile->runs.count)
		return error ?: damaged(loader, "no record", "raw_runs");
	vec_each(run, &loader->profile->runs)
		in_period |= run_is_in_period(run, request->since_unix_ns, request->until_unix_ns);
	if (!in_period)
		return 1;
	for (enum record_kind kind = RECORD_RUN + 1; !error && kind < RECORD_KINDS; kind++)
		if (record_is_wanted(kind, request->parts))
			error = load_table(loader, kind);
	if (!error && request->parts & PART_MEMBERS)
		error = load_members(loader);
	return error ?: check_members(loader);
}

int snapshot_load_tables(sqlite3 *db, size_t file_bytes, struct snapshot_request *request,
			 struct profile *profile)
{
	struct loader loader = {
		.db = db, .request = request, .profile = profile, .bytes_left = (int64_t)file_bytes
	};

	sqlite3_create_function(db, "take", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, &loader, NULL,
				take_record, take_nothing);
	int result = load_all(&loader);

	sqlite3_finalize(loader.names);
	vec_free(&loader.name_ids);
	vec_free(&loader.facts);
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
		vec_free(&loader.records[kind]);
	return result;
}
