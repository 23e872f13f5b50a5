/*
 * Keeps the static program from loading the machine's libraries, which would bring a second glibc
 * of another version with them. The linker's --wrap sends the calls here.
 */
#include <nss.h>
#include <stddef.h>

#include "util/alloc.h"
#include "util/trouble.h"

void *refuse_library(const char *name, int mode) __asm__("__wrap_dlopen");
void *refuse_module(const char *name, int mode) __asm__("__wrap___libc_dlopen_mode");

/* With the library as its cause, this takes the place of the caller's advice to install it. */
void *refuse_library(const char *name, int mode)
{
	(void)mode;
	if (name && starts_with(name, "libdebuginfod"))
		trouble_warn(
			name,
			"debuginfod is asked for, but this pgbpf is linked statically and cannot load its library. Install the debug package, give --debug-dir, or read the snapshot with `report --debuginfod` of a pgbpf from `make deb`.");
	return NULL;
}

/* glibc's own: name services, character sets and IDNA. */
void *refuse_module(const char *name, int mode)
{
	(void)name, (void)mode;
	return NULL;
}

/* "files" is built in. nsswitch.conf may name only modules, such as `compat`. */
__attribute__((constructor)) static void use_built_in_name_services(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}
