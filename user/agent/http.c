#include "agent/http.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"

enum {
	MOST_CLIENTS = 32,
	MOST_REQUEST_BYTES = 8192,
	CLIENT_TIMEOUT_SECONDS = 30,
};

/* A connection has one request at a time, so this stands for both. */
struct http_request {
	struct http_server *server;
	int fd;				      /* libevent's, which may have closed it since */
	ino_t inode;			      /* of its socket; 0 in a free slot */
	struct evhttp_connection *connection; /* known from its first request on */
	struct evhttp_request *unanswered;
	uint64_t active_ns;
	struct event *departure; /* while the reply is put off */
};

struct http_server {
	struct evhttp *http;
	struct evconnlistener *listener;
	struct event *admission;
	struct bufferevent *newcomer;
	struct http_handler handler;
	struct http_request clients[MOST_CLIENTS];
	char url[NI_MAXHOST + NI_MAXSERV + 16];
};

int listen_address_parse(const char *text, struct listen_address *address)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV }, *found;
	scoped_free char *copy = str_copy(text);
	char *colon = strrchr(copy, ':');
	const char *host = colon ? copy : "", *port = colon ? colon + 1 : copy;

	if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX)
		return -EINVAL;
	if (colon)
		*colon = '\0';
	if (colon && host[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		host++;
	} else if (strchr(host, ':')) {
		return -EINVAL;
	}
	if (getaddrinfo(*host && strcmp(host, "localhost") != 0 ? host : "127.0.0.1", port, &hints,
			&found))
		return -EINVAL;
	memcpy(&address->socket, found->ai_addr, found->ai_addrlen);
	address->length = (int)found->ai_addrlen;
	freeaddrinfo(found);
	return 0;
}

bool listen_address_is_loopback(const struct listen_address *address)
{
	const struct sockaddr_in *v4 = (const void *)&address->socket;
	const struct sockaddr_in6 *v6 = (const void *)&address->socket;

	if (address->socket.ss_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
	return ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static void format_url(struct http_server *server, const void *address, socklen_t length)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getnameinfo(address, length, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(server->url, sizeof(server->url),
		 strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host, port);
}

static void stop_watching(struct http_request *client)
{
	if (client->departure)
		event_free(client->departure);
	client->departure = NULL;
}

static void on_departure(int fd, short what, void *context)
{
	const struct http_request *client = context;

	(void)fd, (void)what;
	evhttp_connection_free(client->connection);
}

/* libevent does not read while a reply is pending, so it would not see the client leave. */
static void watch_for_departure(struct http_request *client)
{
	client->departure = event_new(evhttp_connection_get_base(client->connection), client->fd,
				      EV_READ, on_departure, client);
	if (client->departure)
		event_add(client->departure, NULL);
}

static void on_close(struct evhttp_connection *connection, void *context)
{
	struct http_request *client = context;
	const struct http_handler *handler = &client->server->handler;

	(void)connection;
	stop_watching(client);
	if (client->unanswered) {
		handler->abandon(handler->context, client);
		/* A request that has lost its connection is ours to free. */
		if (!evhttp_request_get_connection(client->unanswered))
			evhttp_request_free(client->unanswered);
	}
	*client = (struct http_request){ 0 };
}

/* Tells sockets apart where descriptors, which are reused, would not. 0 if `fd` is no socket. */
static ino_t socket_inode(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* A free slot, or else that of the client that has been idle longest, which is sent away. */
static struct http_request *take_slot(struct http_server *server)
{
	struct http_request *idlest = server->clients;

	for (struct http_request *client = idlest; client < server->clients + MOST_CLIENTS;
	     client++) {
		if (!client->inode ||
		    (!client->connection && socket_inode(client->fd) != client->inode))
			return client;
		if (idlest->unanswered ||
		    (!client->unanswered && client->active_ns < idlest->active_ns))
			idlest = client;
	}
	if (idlest->connection)
		evhttp_connection_free(idlest->connection);
	else
		shutdown(idlest->fd, SHUT_RDWR);
	return idlest;
}

/*
 * libevent 2.1 neither limits connections nor shows one before its first request, so clients are
 * known by their sockets. It asks for each one's buffer, which has its socket once this returns.
 */
static struct bufferevent *on_accept(struct event_base *events, void *context)
{
	struct http_server *server = context;

	server->newcomer = bufferevent_socket_new(events, -1, BEV_OPT_CLOSE_ON_FREE);
	if (!server->newcomer)
		mem_exhausted();
	bufferevent_setwatermark(server->newcomer, EV_READ, 0, 2 * MOST_REQUEST_BYTES);
	bufferevent_incref(server->newcomer);
	evconnlistener_disable(server->listener);
	event_active(server->admission, 0, 0);
	return server->newcomer;
}

static void admit_newcomer(int fd, short what, void *context)
{
	struct http_server *server = context;
	int socket = bufferevent_getfd(server->newcomer);

	(void)fd, (void)what;
	*take_slot(server) = (struct http_request){
		.server = server, .fd = socket, .inode = socket_inode(socket), .active_ns = now_ns()
	};
	bufferevent_decref(server->newcomer);
	server->newcomer = NULL;
	evconnlistener_enable(server->listener);
}

static void resume_accepting(int fd, short what, void *listener)
{
	(void)fd, (void)what;
	evconnlistener_enable(listener);
}

/* When descriptors have run out, accepting again at once would spin. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
	(void)context;
	evconnlistener_disable(listener);
	event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting,
			listener, &(struct timeval){ .tv_sec = 1 });
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct http_server *server = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	struct evhttp_connection *connection = evhttp_request_get_connection(request);
	ino_t inode =
		socket_inode(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)));

	for (struct http_request *client = server->clients; client < server->clients + MOST_CLIENTS;
	     client++) {
		if (client->inode != inode)
			continue;
		client->connection = connection;
		evhttp_connection_set_closecb(connection, on_close, client);
		client->unanswered = request;
		server->handler.serve(server->handler.context, client, path ?: "");
		if (client->unanswered)
			watch_for_departure(client);
		return;
	}
	evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
}

static void configure(struct http_server *server)
{
	evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(server->http, MOST_REQUEST_BYTES);
	evhttp_set_max_body_size(server->http, 0);
	evhttp_set_timeout(server->http, CLIENT_TIMEOUT_SECONDS);
	evhttp_set_bevcb(server->http, on_accept, server);
	evhttp_set_gencb(server->http, on_request, server);
}

int http_start(struct event_base *events, const struct listen_address *address,
	       struct http_handler handler, struct http_server **result)
{
	struct http_server *server = mem_alloc(1, sizeof(*server));
	struct sockaddr_storage bound;
	socklen_t length = sizeof(bound);

	format_url(server, &address->socket, address->length);
	server->listener = evconnlistener_new_bind(
		events, NULL, NULL,
		LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, -1,
		(const struct sockaddr *)&address->socket, address->length);
	if (!server->listener) {
		int error = fail(-errno,
				 "cannot listen on %s: %s. Give --listen another address or port.",
				 server->url, strerror(errno));

		free(server);
		return error;
	}
	if (!getsockname(evconnlistener_get_fd(server->listener), (void *)&bound, &length))
		format_url(server, &bound, length);
	server->handler = handler;
	server->http = evhttp_new(events);
	server->admission = event_new(events, -1, 0, admit_newcomer, server);
	if (!server->http || !server->admission ||
	    !evhttp_bind_listener(server->http, server->listener))
		mem_exhausted();
	evconnlistener_set_error_cb(server->listener, on_accept_error);
	configure(server);
	*result = server;
	return 0;
}

void http_stop(struct http_server *server)
{
	if (!server)
		return;
	if (server->newcomer)
		bufferevent_decref(server->newcomer);
	evhttp_free(server->http);
	event_free(server->admission);
	free(server);
}

const char *http_url(const struct http_server *server)
{
	return server->url;
}

char *http_parameter(const struct http_request *request, const char *name)
{
	const char *query =
		evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request->unanswered));
	struct evkeyvalq parameters;

	if (!query || evhttp_parse_query_str(query, &parameters))
		return NULL;
	char *value = str_copy(evhttp_find_header(&parameters, name));

	evhttp_clear_headers(&parameters);
	return value;
}

const char *http_header(const struct http_request *request, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(request->unanswered), name);
}

/* The weight that a list such as "gzip;q=0.5, br" gives a coding; `otherwise` if it has none. */
static double weight_of_coding(const char *list, const char *coding, double otherwise)
{
	scoped_free char *copy = str_copy(list);

	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		const char *weight = strcasestr(item, "q=");

		item += strspn(item, " \t");
		item[strcspn(item, " \t;")] = '\0';
		if (strcasecmp(item, coding) == 0)
			return weight ? strtod(weight + strlen("q="), NULL) : 1;
	}
	return otherwise;
}

bool http_wants_gzip(const struct http_request *request)
{
	const char *list = http_header(request, "Accept-Encoding");
	double others = weight_of_coding(list, "*", 0);
	double gzip = weight_of_coding(list, "gzip", others);

	return gzip > 0 && gzip >= weight_of_coding(list, "identity", others);
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(request->unanswered), name, value);
}

void http_reply(struct http_request *request, int status, const char *type, const void *body,
		size_t bytes)
{
	struct evhttp_request *reply = request->unanswered;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(reply);

	request->unanswered = NULL;
	request->active_ns = now_ns();
	stop_watching(request);
	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	if (evhttp_request_get_command(reply) != EVHTTP_REQ_HEAD)
		evbuffer_add(evhttp_request_get_output_buffer(reply), body, bytes);
	evhttp_send_reply(reply, status, NULL, NULL);
}

void http_reply_text(struct http_request *request, int status, const char *text)
{
	http_reply(request, status, "text/plain; charset=utf-8", text, strlen(text));
}
