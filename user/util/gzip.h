/* Compresses a buffer in gzip's format. */
#pragma once

#include <stddef.h>
#include <stdio.h>

void gzip_write(const void *bytes, size_t length, int level, FILE *out);
