/* How a binary reaches anything beyond its own file. The worker, which can open nothing, asks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum place {
	PLACE_ROOT,	      /* `name` is a path as the process sees it */
	PLACE_DEBUG_DIR,      /* `name` is a path inside debug directory number `index` */
	PLACE_LISTED,	      /* file number `index` of those in the user's debug directories */
	PLACE_DEBUGINFOD,     /* `name` is a build id */
	PLACE_KERNEL_BTF,     /* `name` is "vmlinux" or a module */
	PLACE_KERNEL_NOTES,   /* likewise */
	PLACE_MODULE_SECTION, /* `name` is "MODULE/SECTION"; the file holds its address as text */
	PLACE_MODULE_FILE,    /* the debug file of module `name`, in debug directory `index` */
	PLACE_PACKAGE_LIST,   /* `name` is the path of a package manager's file, in the same root */
	/* No file: reading `name` failed with errno `index`, so what is found must not be kept. */
	PLACE_TRANSIENT_FAILURE,
};

enum {
	FINDER_MOST_QUESTIONS = 128,
	FINDER_MOST_BLOB_BYTES = 40 << 20,
	FINDER_BLOB_TRAILER_BYTES = 8,
};

struct finder {
	/* A descriptor that the caller closes, or -errno: -ERANGE once `index` is past the last. */
	int (*open)(void *context, enum place place, uint32_t index, const char *name);
	/* 0 or -errno. */
	int (*read_kernel)(void *context, uint64_t address, void *bytes, size_t count);
	/*
	 * Answers each line with one: an address in hex as the kernel's %pS prints it, and "?NAME"
	 * with its address. The caller frees the text. NULL if it cannot.
	 */
	char *(*ask_symbols)(void *context, const char *questions);
	/* Tells the user why some debug info goes unused. */
	void (*warn)(void *context, const char *text);
	void *context;
	/*
	 * Optional. What we make of this binary may be kept under a name, for a later job to map.
	 * The file has those bytes and a trailer. -ENOENT if there is none yet; else it is no use
	 * to offer one.
	 */
	int (*open_blob)(void *context, const char *name);
	void (*offer_blob)(void *context, const char *name, const void *bytes, size_t size);
};
