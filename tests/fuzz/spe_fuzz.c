#include "fuzz.h"
#include "source/data_source.h"
#include "source/spe.h"

#define NEOVERSE_N1 0x410fd0c0
#define AMPERE_ONE 0xc00fac30

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct spe_cursor cursor = { .bytes = data, .size = size };
	struct spe_record record;

	while (spe_next(&cursor, &record)) {
		require(cursor.position <= size);
		data_source_decode(spe_data_source(&record, 0));
		data_source_decode(spe_data_source(&record, NEOVERSE_N1));
		data_source_decode(spe_data_source(&record, AMPERE_ONE));
		data_source_decode(record.events);
	}
	return 0;
}
