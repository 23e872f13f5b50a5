/* GNU build ids as hex text: empty if there is none, or if it is too long. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	BUILD_ID_MAX_BYTES = 64,
	BUILD_ID_TEXT_BYTES = BUILD_ID_MAX_BYTES * 2 + 1,
};

/* `text` has room for BUILD_ID_TEXT_BYTES. The notes need not be trusted. */
void build_id_format(const uint8_t *id, size_t id_bytes, char *text);
void build_id_from_notes(const uint8_t *notes, size_t notes_bytes, char *text);
