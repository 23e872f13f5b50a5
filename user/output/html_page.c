#include "output/html_page.h"

#include <string.h>

#define EMBED(symbol, files)                                                                       \
	extern const char symbol[] __attribute__((visibility("hidden")));                          \
	__asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection")
#define PART(name) ".incbin \"user/output/html/" name "\"\n"

EMBED(html_frame, PART("page.html"));
EMBED(html_style, PART("page.css"));
EMBED(html_script,
      PART("common.js") PART("facts.js") PART("filter.js") PART("selection.js") PART("commands.js")
	      PART("overview.js") PART("trend.js") PART("layout.js") PART("data.js")
		      PART("flame.js") PART("code.js") PART("advice.js") PART("heat.js")
			      PART("sharing.js") PART("page.js"));

/* With no '<' in it, no name can end the script element that holds the data. */
static int write_escaped(const char *json, size_t length, void *out)
{
	for (size_t i = 0; i < length; i++)
		if (json[i] == '<')
			fputs("\\u003c", out);
		else
			fputc(json[i], out);
	return 0;
}

/* Copies the frame up to a marker, and returns what follows that. */
static const char *write_until(const char *frame, const char *marker, FILE *out)
{
	const char *found = strstr(frame, marker);

	fwrite(frame, 1, found - frame, out);
	return found + strlen(marker);
}

void html_page_write(json_t *data, FILE *out)
{
	const char *rest = write_until(html_frame, "{{style}}", out);

	fputs(html_style, out);
	rest = write_until(rest, "{{data}}", out);
	json_dump_callback(data, write_escaped, out,
			   JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	rest = write_until(rest, "{{script}}", out);
	fputs(html_script, out);
	fputs(rest, out);
	json_decref(data);
}
