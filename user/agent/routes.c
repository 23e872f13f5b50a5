#include "agent/routes.h"

#include <string.h>
#include <sys/param.h>

#include "agent/token.h"
#include "profile/merge.h"
#include "util/clock.h"
#include "util/scope.h"
#include "util/units.h"

#define PPROF_TYPE "application/octet-stream"
/* A window takes in a slice this young, so that back-to-back scrapes leave no gap. */
#define YOUNG_SLICE_NS NS_PER_SECOND
/* Clients cannot make slices shorter than this. */
#define SHORTEST_SLICE_NS (500 * NS_PER_MS)

enum {
	MOST_WINDOWS = 4,
	MOST_WINDOW_SECONDS = 300,
};

/* A request for the next so many seconds. It gathers the slices that start from `start_ns` on. */
struct window {
	struct http_request *request; /* NULL in a free one */
	uint64_t start_ns, end_ns;
	struct profile *profile;
};

struct routes {
	struct http_server *server;
	struct token *token; /* NULL lets every client in */
	struct event *replan;
	struct document metrics, pprof;
	struct document gzipped_metrics; /* made for the first client that wants it */
	struct profile *interval;	 /* the last, until a client asks for it as `pprof` */
	uint64_t slice_start_ns, published_ns, stall_ns;
	const struct cpu_budget *budget;
	struct window windows[MOST_WINDOWS];
};

static struct window *find_window(struct routes *routes, const struct http_request *request)
{
	for (size_t i = 0; i < MOST_WINDOWS; i++)
		if (routes->windows[i].request == request)
			return &routes->windows[i];
	return NULL;
}

static void close_window(struct window *window)
{
	profile_destroy(window->profile);
	*window = (struct window){ 0 };
}

static void open_window(struct routes *routes, struct http_request *request, uint64_t seconds)
{
	struct window *window = find_window(routes, NULL);
	uint64_t start_ns = now_ns();

	if (!window) {
		http_reply_text(request, 503,
				"4 profiles are being gathered already. Try again.\n");
		return;
	}
	if (start_ns - routes->slice_start_ns < YOUNG_SLICE_NS)
		start_ns = routes->slice_start_ns;
	*window = (struct window){ request, start_ns, start_ns + seconds * NS_PER_SECOND,
				   profile_create() };
	event_active(routes->replan, 0, 0);
}

static void keep_interval(struct routes *routes, struct profile *interval, struct document pprof)
{
	profile_destroy(routes->interval);
	free(routes->pprof.bytes);
	routes->interval = interval;
	routes->pprof = pprof;
}

static void serve_pprof(struct routes *routes, struct http_request *request)
{
	scoped_free char *text = http_parameter(request, "seconds");
	uint64_t seconds;

	if (!text && routes->interval)
		keep_interval(routes, NULL, document_of_pprof(routes->interval));
	if (!text && routes->pprof.bytes)
		http_reply(request, 200, PPROF_TYPE, routes->pprof.bytes, routes->pprof.size);
	else if (!text)
		http_reply_text(request, 503,
				"No interval has ended yet. Wait, or add ?seconds=10.\n");
	else if (parse_count(text, &seconds) || !seconds || seconds > MOST_WINDOW_SECONDS)
		http_reply_text(request, 400, "seconds must be a whole number from 1 to 300.\n");
	else
		open_window(routes, request, seconds);
}

static void keep_metrics(struct routes *routes, struct document metrics)
{
	free(routes->metrics.bytes);
	free(routes->gzipped_metrics.bytes);
	routes->metrics = metrics;
	routes->gzipped_metrics = (struct document){ 0 };
}

static void serve_metrics(struct routes *routes, struct http_request *request)
{
	struct document *body = &routes->metrics;

	if (http_wants_gzip(request)) {
		body = &routes->gzipped_metrics;
		if (!body->bytes)
			*body = document_gzipped(routes->metrics);
		http_add_header(request, "Content-Encoding", "gzip");
	}
	http_add_header(request, "Vary", "Accept-Encoding");
	http_reply(request, 200, "text/plain; version=0.0.4; charset=utf-8", body->bytes,
		   body->size);
}

static void serve_health(const struct routes *routes, struct http_request *request)
{
	if (MAX(routes->published_ns, routes->budget->waited_ns) + routes->stall_ns < now_ns())
		http_reply_text(request, 503, "stalled: intervals are not being written\n");
	else
		http_reply_text(request, 200, "ok\n");
}

/* Replies itself to a client that it does not admit. */
static bool admit(struct routes *routes, struct http_request *request)
{
	enum token_verdict verdict =
		routes->token ? token_check(routes->token, http_header(request, "Authorization"))
			      : TOKEN_RIGHT;

	if (verdict == TOKEN_UNAVAILABLE)
		http_reply_text(request, 503,
				"The agent cannot use its token file. See its log.\n");
	if (verdict == TOKEN_WRONG) {
		http_add_header(request, "WWW-Authenticate", "Bearer realm=\"pgbpf\"");
		http_reply_text(
			request, 401,
			"Send the token of the agent's --token-file, as `Authorization: Bearer TOKEN`.\n");
	}
	return verdict == TOKEN_RIGHT;
}

static void serve(void *context, struct http_request *request, const char *path)
{
	struct routes *routes = context;

	if (strcmp(path, "/healthz") != 0 && !admit(routes, request))
		return;
	if (strcmp(path, "/metrics") == 0)
		serve_metrics(routes, request);
	else if (strcmp(path, "/healthz") == 0)
		serve_health(routes, request);
	else if (strcmp(path, "/debug/pprof/profile") == 0)
		serve_pprof(routes, request);
	else
		http_reply_text(
			request, strcmp(path, "/") == 0 ? 200 : 404,
			"pgbpf serves:\n/metrics\n/healthz\n/debug/pprof/profile[?seconds=N]\n");
}

static void abandon(void *context, struct http_request *request)
{
	struct window *window = find_window(context, request);

	if (window)
		close_window(window);
}

int routes_start(const struct listen_address *address, struct document metrics,
		 struct event *replan, uint64_t stall_ns, const struct cpu_budget *budget,
		 struct routes **result)
{
	struct routes *routes =
		mem_new(struct routes, .replan = replan, .metrics = metrics,
			.published_ns = now_ns(), .stall_ns = stall_ns, .budget = budget);
	int error = address->token_file ? token_open(address->token_file, &routes->token) : 0;

	if (!error)
		error = http_start(event_get_base(replan), address,
				   (struct http_handler){ serve, abandon, routes },
				   &routes->server);
	if (error)
		routes_stop(routes);
	*result = error ? NULL : routes;
	return error;
}

void routes_stop(struct routes *routes)
{
	if (!routes)
		return;
	http_stop(routes->server); /* abandons the windows */
	free(routes->token);
	keep_metrics(routes, (struct document){ 0 });
	keep_interval(routes, NULL, (struct document){ 0 });
	free(routes);
}

const char *routes_url(const struct routes *routes)
{
	return http_url(routes->server);
}

uint64_t routes_next_cut_ns(struct routes *routes, uint64_t slice_start_ns)
{
	uint64_t cut_ns = UINT64_MAX;

	routes->slice_start_ns = slice_start_ns;
	for (const struct window *window = routes->windows; window < routes->windows + MOST_WINDOWS;
	     window++)
		if (window->request)
			cut_ns = MIN(cut_ns, window->start_ns > slice_start_ns ? window->start_ns
									       : window->end_ns);
	return MAX(cut_ns, slice_start_ns + SHORTEST_SLICE_NS);
}

static void fill_window(struct window *window, const struct slice *slice)
{
	if (!window->request || slice->start_ns < window->start_ns)
		return;
	profile_merge(window->profile, slice->profile, PART_ROWS | PART_FRAMES | PART_STACKS, NULL);
	if (slice->end_ns < window->end_ns)
		return;
	struct http_request *request = window->request;
	struct document pprof = document_of_pprof(window->profile);

	close_window(window);
	http_reply(request, 200, PPROF_TYPE, pprof.bytes, pprof.size);
	free(pprof.bytes);
}

void routes_publish(struct routes *routes, struct slice *slice)
{
	for (size_t i = 0; i < MOST_WINDOWS; i++)
		fill_window(&routes->windows[i], slice);
	if (!slice->ends_interval)
		return;
	struct profile **whole = slice->interval ? &slice->interval : &slice->profile;

	keep_interval(routes, *whole, (struct document){ 0 });
	*whole = NULL;
	keep_metrics(routes, slice->metrics);
	slice->metrics = (struct document){ 0 };
	routes->published_ns = now_ns();
}
