#include "output/prometheus_text.h"

#include <string.h>

#include "output/text.h"
#include "util/clock.h"

enum {
	MOST_LABEL_BYTES = 256,
};

char *prometheus_label_value(const char *text)
{
	char cut[MOST_LABEL_BYTES + 1];

	if (!text || !*text)
		return NULL;
	snprintf(cut, sizeof(cut), "%s", text);
	return text_safe(cut);
}

void prometheus_write_family(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		strstr(name, "_total") ? "counter" : "gauge");
}

void prometheus_write_label(FILE *out, const char *before, const char *value)
{
	if (!value)
		return;
	fprintf(out, "%s=\"", before);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			fputc('\\', out);
		fputc(*value, out);
	}
	fputc('"', out);
}

void prometheus_write_seconds(FILE *out, uint64_t ns)
{
	fprintf(out, " %llu.%09llu\n", ns / NS_PER_SECOND, ns % NS_PER_SECOND);
}
