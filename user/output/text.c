#include "output/text.h"

#include <locale.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <wchar.h>

#include "util/alloc.h"
#include "util/scope.h"

/* The length of the UTF-8 sequence at `text`, or 0 if it is invalid. */
static size_t decode(const char *text, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *in = (const unsigned char *)text;

	*code = *in;
	if (*in < 0x80)
		return 1;
	if (*in < 0xc0 || *in > 0xf4)
		return 0;
	size_t length = 2 + (*in >= 0xe0) + (*in >= 0xf0);

	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((in[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (in[i] & 0x3f);
	}
	bool surrogate = *code >= 0xd800 && *code <= 0xdfff;

	return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool acts_on_terminal(uint32_t code)
{
	return code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static char *escape(const char *text, bool controls_too)
{
	if (!text)
		return NULL;
	char *copy = mem_alloc(strlen(text) + 1, 4), *out = copy;

	while (*text) {
		uint32_t code;
		size_t length = decode(text, &code);

		if (!length || (controls_too && acts_on_terminal(code))) {
			out += snprintf(out, 5, "\\x%02x", (unsigned char)*text++);
		} else {
			out = mempcpy(out, text, length);
			text += length;
		}
	}
	return mem_resize(copy, out - copy + 1, 1);
}

char *text_safe(const char *text)
{
	return escape(text, true);
}

char *text_valid(const char *text)
{
	return escape(text, false);
}

static size_t code_width(uint32_t code)
{
	static locale_t utf8;

	if (code < 0x300)
		return 1;
	if (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)))
		return 1;
	locale_t before = uselocale(utf8);
	int width = wcwidth((wchar_t)code);

	uselocale(before);
	return width < 0 ? 1 : width;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (uint32_t code; *text; width += code_width(code))
		text += decode(text, &code) ?: 1;
	return width;
}

size_t text_fitting_bytes(const char *text, size_t width)
{
	size_t bytes = 0;

	for (uint32_t code; text[bytes]; width -= code_width(code)) {
		size_t length = decode(text + bytes, &code) ?: 1;

		if (code_width(code) > width)
			break;
		bytes += length;
	}
	return bytes;
}

bool text_has_colour(FILE *out)
{
	const char *no_colour = getenv("NO_COLOR");

	return !(no_colour && *no_colour) && !same_text(getenv("TERM"), "dumb") &&
	       isatty(fileno(out));
}

size_t text_columns(FILE *out)
{
	struct winsize size;

	return ioctl(fileno(out), TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

static size_t final_newlines(const char *text)
{
	size_t length = strlen(text), count = 0;

	while (count < length && text[length - count - 1] == '\n')
		count++;
	return count;
}

void text_print(FILE *out, enum style style, const char *format, ...)
{
	static const char *const codes[] = {
		[STYLE_BOLD] = "1",  [STYLE_DIM] = "2",	 [STYLE_GOOD] = "32",
		[STYLE_WARM] = "33", [STYLE_BAD] = "31", [STYLE_NAME] = "36",
	};
	va_list arguments;

	va_start(arguments, format);
	scoped_free char *text = str_vformat(format, arguments);

	va_end(arguments);
	size_t newlines = MIN(final_newlines(format), strlen(text));

	text[strlen(text) - newlines] = '\0';
	scoped_free char *safe = text_safe(text);

	if (style != STYLE_PLAIN && *safe && text_has_colour(out))
		fprintf(out, "\033[%sm%s\033[0m", codes[style], safe);
	else
		fputs(safe, out);
	fputs(format + strlen(format) - newlines, out);
}

/* As strsep(). A command between backquotes is one word, so that it can be copied. */
static char *next_word(char **rest)
{
	char *word = *rest, *quote = word && *word == '`' ? strchr(word + 1, '`') : NULL;

	*rest = quote ?: word;
	strsep(rest, " ");
	return word;
}

void text_paragraph(FILE *out, const char *indent, const char *format, ...)
{
	size_t limit = MIN(text_columns(out) ?: SIZE_MAX, 120), used = 0;
	va_list arguments;

	va_start(arguments, format);
	scoped_free char *text = str_vformat(format, arguments);

	va_end(arguments);
	scoped_free char *safe = text_safe(text);
	char *rest = safe;

	for (char *word; (word = next_word(&rest));) {
		size_t width = text_width(word);

		if (word != safe && used + 1 + width > limit) {
			fprintf(out, "\n%s", indent);
			used = strlen(indent);
		} else if (word != safe) {
			fputc(' ', out);
			used++;
		}
		fputs(word, out);
		used += width;
	}
	fputc('\n', out);
}

struct text_bar text_bar(double percent, size_t width)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	struct text_bar bar = { "" };
	size_t filled =
		(size_t)(MIN(MAX(percent, 0), 100) / 100 * (double)MIN(width, 40) * 8 + 0.5);
	char *at = bar.text;

	for (; filled >= 8; filled -= 8)
		at = stpcpy(at, "█");
	stpcpy(at, eighths[filled]);
	return bar;
}
