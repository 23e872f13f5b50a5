/* A small HTTP server whose clients cannot use up the agent's descriptors, memory or time. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>

struct listen_address {
	struct sockaddr_storage socket;
	int length;		/* 0 when there is none */
	const char *token_file; /* NULL lets every client in */
};

/* "9742" and ":9742" are on loopback; "0.0.0.0:9742", "[::]:9742". 0 or -EINVAL; says nothing. */
int listen_address_parse(const char *text, struct listen_address *address);
bool listen_address_is_loopback(const struct listen_address *address);

struct http_server;
/* A request that awaits its reply. */
struct http_request;

struct http_handler {
	/* For each GET or HEAD. It calls http_reply(), now or later. */
	void (*serve)(void *context, struct http_request *request, const char *path);
	/* The client left before its reply, and `request` is no more. */
	void (*abandon)(void *context, struct http_request *request);
	void *context;
};

/* 0, or -errno once logged. */
int http_start(struct event_base *events, const struct listen_address *address,
	       struct http_handler handler, struct http_server **result);
void http_stop(struct http_server *server);
/* "http://127.0.0.1:9742", with the port that was chosen for a port of 0. */
const char *http_url(const struct http_server *server);

/* The value of a query parameter, for the caller to free; NULL if it is absent. */
char *http_parameter(const struct http_request *request, const char *name);
/* The value of a header, until the reply; NULL if it is absent. */
const char *http_header(const struct http_request *request, const char *name);
/* Whether its Accept-Encoding allows gzip, and does not prefer a plain body. */
bool http_wants_gzip(const struct http_request *request);
/* Adds a header to the reply that follows. */
void http_add_header(struct http_request *request, const char *name, const char *value);
/* Copies the body, and ends the request. */
void http_reply(struct http_request *request, int status, const char *type, const void *body,
		size_t bytes);
void http_reply_text(struct http_request *request, int status, const char *text);
