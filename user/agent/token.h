/* The bearer token that clients of the agent must show. It is never logged. */
#pragma once

struct token;

enum token_verdict {
	TOKEN_RIGHT,
	TOKEN_WRONG,
	TOKEN_UNAVAILABLE, /* the file has gone bad since the start, so nobody is let in */
};

/*
 * The file holds one word; a byte order mark and white space round it do not count. A regular file
 * is read again for each check, so that a new token takes effect at once. `path` must outlive the
 * token, which the caller frees. 0, or -errno once logged.
 */
int token_open(const char *path, struct token **result);

/* `authorization` is that header's value, or NULL. The time taken says nothing of the token. */
enum token_verdict token_check(struct token *token, const char *authorization);
