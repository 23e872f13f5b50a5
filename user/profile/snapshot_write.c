/* Builds the database in memory, so that the file is written once, with no journal. */
#include <errno.h>
#include <sqlite3.h>
#include <string.h>

#include "profile/member_codec.h"
#include "profile/schema.h"
#include "profile/snapshot.h"
#include "profile/snapshot_format.h"
#include "util/log.h"
#include "util/scope.h"

struct writer {
	const struct profile *profile;
	sqlite3 *db;
	sqlite3_stmt *inserts[RECORD_KINDS], *insert_name;
	struct table facts;
	/* Names are stored in order of first use, and those that nothing uses are left out. */
	uint32_t *stored_names, stored_name_count;
	int error; /* SQLite's first */
};

static void check(struct writer *writer, int result)
{
	if (!writer->error && result != SQLITE_OK && result != SQLITE_DONE)
		writer->error = result;
}

static void execute(struct writer *writer, const char *sql)
{
	check(writer, sql ? sqlite3_exec(writer->db, sql, NULL, NULL, NULL) : SQLITE_NOMEM);
}

static void insert(struct writer *writer, sqlite3_stmt *statement)
{
	check(writer, sqlite3_step(statement));
	sqlite3_reset(statement);
}

static void create_table(struct writer *writer, enum record_kind kind)
{
	const struct record_schema *schema = &record_schemas[kind];
	sqlite3_str *create = sqlite3_str_new(NULL), *add = sqlite3_str_new(NULL);

	sqlite3_str_appendf(create, "CREATE TABLE %s(id INTEGER PRIMARY KEY", schema->table);
	sqlite3_str_appendf(add, "INSERT INTO %s VALUES(NULL", schema->table);
	for (const struct column *column = schema->columns; column->name; column++) {
		sqlite3_str_appendf(create, ",%s", column->name);
		sqlite3_str_appendall(add, ",?");
	}
	sqlite3_str_appendall(create, ")");
	sqlite3_str_appendall(add, ")");
	execute(writer, sqlite3_str_value(create));
	check(writer, sqlite3_prepare_v2(writer->db, sqlite3_str_value(add), -1,
					 &writer->inserts[kind], NULL));
	sqlite3_free(sqlite3_str_finish(create));
	sqlite3_free(sqlite3_str_finish(add));
}

static void create_schema(struct writer *writer)
{
	scoped_free char *views = snapshot_views_sql();
	scoped_free char *start = str_format(
		"PRAGMA page_size=1024; PRAGMA journal_mode=OFF; PRAGMA application_id=%d;"
		"PRAGMA user_version=%d; BEGIN;"
		"CREATE TABLE " SNAPSHOT_NAMES_TABLE "(id INTEGER PRIMARY KEY,text)",
		SNAPSHOT_APPLICATION_ID, SNAPSHOT_FORMAT);

	execute(writer, start);
	check(writer,
	      sqlite3_prepare_v2(writer->db, "INSERT INTO " SNAPSHOT_NAMES_TABLE " VALUES(NULL,?)",
				 -1, &writer->insert_name, NULL));
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
		create_table(writer, kind);
	execute(writer, views);
}

static uint32_t store_name(struct writer *writer, name_id name)
{
	if (name && !writer->stored_names[name]) {
		const char *text = profile_text(writer->profile, name);

		sqlite3_bind_text(writer->insert_name, 1, text,
				  (int)strnlen(text, SNAPSHOT_LONGEST_NAME), SQLITE_STATIC);
		insert(writer, writer->insert_name);
		writer->stored_names[name] = ++writer->stored_name_count;
	}
	return writer->stored_names[name];
}

static uint64_t stored_value(struct writer *writer, const struct column *column, const void *record)
{
	if (column->kind == COLUMN_FACTS)
		return table_intern(&writer->facts, (const char *)record + column->offset);
	if (column->kind == COLUMN_NAME)
		return store_name(writer, column_get(column, record));
	return column_get(column, record);
}

static void write_record(struct writer *writer, enum record_kind kind, const void *record)
{
	int index = 1;

	for (const struct column *column = record_schemas[kind].columns; column->name; column++)
		sqlite3_bind_int64(writer->inserts[kind], index++,
				   (int64_t)stored_value(writer, column, record));
	insert(writer, writer->inserts[kind]);
}

static void write_layouts(struct writer *writer)
{
	struct packed_members packed = members_pack(writer->profile);
	sqlite3_stmt *statement = NULL;

	execute(writer, "CREATE TABLE " SNAPSHOT_LAYOUTS_TABLE
			"(id INTEGER PRIMARY KEY,inflated_bytes,members)");
	check(writer,
	      sqlite3_prepare_v2(writer->db, "INSERT INTO " SNAPSHOT_LAYOUTS_TABLE " VALUES(1,?,?)",
				 -1, &statement, NULL));
	sqlite3_bind_int64(statement, 1, (int64_t)packed.inflated_length);
	sqlite3_bind_blob64(statement, 2, packed.bytes, packed.length, free);
	insert(writer, statement);
	sqlite3_finalize(statement);
}

static void write_records(struct writer *writer)
{
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
		for (uint32_t id = 1; id <= record_count(writer->profile, kind); id++)
			write_record(writer, kind, record_at(writer->profile, kind, id));
	table_each(struct access_facts, facts, &writer->facts)
		write_record(writer, RECORD_FACTS, facts);
	write_layouts(writer);
	execute(writer, "COMMIT");
}

static void write_image(struct writer *writer, FILE *out)
{
	sqlite3_int64 bytes;
	unsigned char *image = sqlite3_serialize(writer->db, "main", &bytes, 0);

	if (image)
		fwrite(image, 1, bytes, out);
	else
		check(writer, SQLITE_NOMEM);
	sqlite3_free(image);
}

int snapshot_write(const struct profile *profile, FILE *out)
{
	struct writer writer = {
		.profile = profile,
		.facts = TABLE_SET(struct access_facts),
		.stored_names = mem_alloc(profile->names.texts.count + 1, sizeof(uint32_t)),
	};

	check(&writer, sqlite3_open_v2(":memory:", &writer.db,
				       SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
	if (!writer.error)
		create_schema(&writer);
	if (!writer.error)
		write_records(&writer);
	if (!writer.error)
		write_image(&writer, out);
	for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
		sqlite3_finalize(writer.inserts[kind]);
	sqlite3_finalize(writer.insert_name);
	sqlite3_close(writer.db);
	table_clear(&writer.facts);
	free(writer.stored_names);
	if (writer.error)
		return fail(-EIO, "cannot build the snapshot: %s.", sqlite3_errstr(writer.error));
	return 0;
}
