#include "agent/document.h"

#include "output/report.h"
#include "profile/snapshot.h"
#include "util/gzip.h"

enum {
	FASTEST_LEVEL = 1,
};

struct document document_of_metrics(const struct metrics *metrics,
				    const struct interval_counts *counts)
{
	struct document document;
	FILE *out = mem_stream(&document.bytes, &document.size);

	metrics_write(metrics, counts, out);
	fclose(out);
	return document;
}

struct document document_of_pprof(const struct profile *profile)
{
	struct document document;
	FILE *out = mem_stream(&document.bytes, &document.size);

	report_print(profile, &(struct report_options){ .format = FORMAT_PPROF }, out);
	fclose(out);
	return document;
}

struct document document_gzipped(struct document plain)
{
	struct document gzipped;
	FILE *out = mem_stream(&gzipped.bytes, &gzipped.size);

	gzip_write(plain.bytes, plain.size, FASTEST_LEVEL, out);
	fclose(out);
	return gzipped;
}

int document_of_snapshot(const struct profile *profile, struct document *document)
{
	FILE *out = mem_stream(&document->bytes, &document->size);
	int error = snapshot_write(profile, out);

	if (ferror(out) | fclose(out))
		mem_exhausted();
	return error;
}
