/* Reading small files, and opening paths that other users control. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads a sysfs or procfs file as a string without its last newline. Its length, or -errno. */
int file_read_text(char *text, size_t text_bytes, const char *path_format, ...)
	__attribute__((format(printf, 3, 4)));
/* Reads a file that holds one number. 0 or -errno. */
int file_read_number(int64_t *number, const char *path_format, ...)
	__attribute__((format(printf, 2, 3)));
/*
 * Opens a regular file for reading, and nothing else: a FIFO or a device is never opened. With a
 * `root_fd` of 0 or more, `path` and its symbolic links cannot leave that directory. A descriptor,
 * or -errno.
 */
int file_open_regular(int root_fd, const char *path);
/* The same for any kind of file, as an O_PATH descriptor; or -1. */
int file_open_handle(int root_fd, const char *path);
/* Raises their limit as far as is of use. Root may raise the hard one. */
void file_allow_many_descriptors(void);
/* Whether so few descriptors are left after this one that it should not be held for long. */
bool descriptor_is_scarce(int fd);
/* In /proc, /sys and their like a read can block or have an effect, and kcore is an ELF file. */
bool file_is_kernel_interface(int fd);
