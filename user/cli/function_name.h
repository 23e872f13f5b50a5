/* Which functions a user means by a name. */
#pragma once

/* The ways to read it, strictest first. The first that finds a function is the one that holds. */
enum name_reading {
	READING_WHOLE,	   /* but for what the compiler adds: ".cold", ".isra.0" */
	READING_SHORTENED, /* without outer scopes, or as a table printed it */
	READING_BARE, /* also without template arguments, parameters, traits and receivers' marks */
	READING_ANY_CASE,
	READING_NONE,
};

/* `name` may be NULL. */
enum name_reading function_name_reading(const char *name, const char *typed);
/* With no scope and no arguments, for the caller to free. */
char *function_name_last_part(const char *name);
