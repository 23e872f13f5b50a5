/* What a JVM runs, by its command line: the one thing that tells two of them apart. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * The main class, module or jar in `words`, each of which ends in a NUL. NULL wherever that is in
 * doubt, since any other word may be a secret.
 */
const char *java_main_of(const char *words, size_t bytes);
/* "java:orders.jar", for the caller to free; or NULL. */
char *java_service_name(uint32_t pid);
