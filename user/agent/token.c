#include "agent/token.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/log.h"
#include "util/scope.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SCHEME "Bearer "

enum {
	MOST_BYTES = 4096
};

/* Padded with zeros, so that every comparison has one length. */
struct secret {
	unsigned char bytes[MOST_BYTES + 1];
};

struct token {
	const char *path;
	struct secret secret;
	bool is_regular, is_broken;
};

/* What a client sends is trimmed too, since it may have read the same file as it is. */
static size_t trim(const char *text, size_t length, struct secret *secret)
{
	size_t mark = strlen(BYTE_ORDER_MARK);
	const char *end = text + length;

	while (text < end && isspace((unsigned char)*text))
		text++;
	if ((size_t)(end - text) >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0)
		text += mark;
	while (text < end && isspace((unsigned char)*text))
		text++;
	while (text < end && isspace((unsigned char)end[-1]))
		end--;
	*secret = (struct secret){ 0 };
	memcpy(secret->bytes, text, end - text);
	return end - text;
}

static const char *find_flaw(const struct secret *secret, size_t length)
{
	const unsigned char *bytes = secret->bytes;

	if (!length)
		return "it is empty";
	if (memchr(bytes, 0, length))
		return "it is UTF-16 or binary, not plain text";
	if (strpbrk((const char *)bytes, "\r\n"))
		return "it has more than one line";
	if (strchr("\"'", bytes[0]) && bytes[length - 1] == bytes[0])
		return "the token is in quotes";
	for (size_t i = 0; i < length; i++)
		if (bytes[i] <= ' ' || bytes[i] > '~')
			return isspace(bytes[i]) ? "it has more than one word"
						 : "it has a character that is not printable ASCII";
	return NULL;
}

/* What is wrong with the file, or NULL. */
static const char *read_token(struct token *token)
{
	/* A pipe that takes the file's place must not hold up the server. */
	int fd = open(token->path,
		      O_RDONLY | O_NOCTTY | O_CLOEXEC | (token->is_regular ? O_NONBLOCK : 0));
	scoped_file *in = fd < 0 ? NULL : fdopen(fd, "r");
	char text[MOST_BYTES + 1];
	struct stat status;

	if (!in || fstat(fd, &status))
		return strerror(errno);
	size_t length = fread(text, 1, sizeof(text), in);

	if (ferror(in))
		return strerror(errno);
	if (length > MOST_BYTES)
		return "it is longer than 4K";
	token->is_regular |= S_ISREG(status.st_mode);
	return find_flaw(&token->secret, trim(text, length, &token->secret));
}

int token_open(const char *path, struct token **result)
{
	struct token *token = mem_alloc(1, sizeof(*token));

	token->path = path;
	const char *flaw = read_token(token);

	*result = flaw ? NULL : token;
	if (!flaw)
		return 0;
	free(token);
	return fail(
		-EINVAL,
		"cannot use the token file %s: %s. It has to hold one secret word, such as the output of `openssl rand -hex 32`. In Kubernetes, put that in the mounted Secret, as the manifest's first lines show.",
		path, flaw);
}

static void read_again(struct token *token)
{
	const char *flaw = read_token(token);

	if (flaw && !token->is_broken)
		log_error(
			"cannot use the token file %s: %s. Until it is mended, only /healthz is served.",
			token->path, flaw);
	if (!flaw && token->is_broken)
		log_note("the token file %s is usable again.", token->path);
	token->is_broken = flaw;
}

static bool are_equal(const struct secret *a, const struct secret *b)
{
	volatile unsigned char difference = 0; /* so that the compiler cannot stop early */

	for (size_t i = 0; i < sizeof(a->bytes); i++)
		difference |= a->bytes[i] ^ b->bytes[i];
	return !difference;
}

enum token_verdict token_check(struct token *token, const char *authorization)
{
	struct secret shown;

	if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0)
		return TOKEN_WRONG;
	if (token->is_regular)
		read_again(token);
	if (token->is_broken)
		return TOKEN_UNAVAILABLE;
	const char *text = authorization + strlen(SCHEME);

	if (strlen(text) > MOST_BYTES)
		return TOKEN_WRONG;
	trim(text, strlen(text), &shown);
	return are_equal(&token->secret, &shown) ? TOKEN_RIGHT : TOKEN_WRONG;
}
