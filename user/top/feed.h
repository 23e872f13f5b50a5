/*
 * Keeps a window of the latest samples. One thread samples and another names, so the screen waits
 * for neither, and a terminal that takes no output holds up neither.
 */
#pragma once

#include "collect/collector.h"
#include "top/window.h"

struct feed_options {
	struct collector_options collector;
	uint64_t interval_ns, window_ns;
};

struct feed;

/* `options` must outlive the feed. 0, or -errno once logged. */
int feed_start(const struct feed_options *options, struct feed **result);
/* Gives up on the naming that is under way. Returns the error that ended sampling, or 0. */
int feed_stop(struct feed *feed);

/* An eventfd, which counts the changes of the window. */
int feed_news_fd(const struct feed *feed);
/* Readable once sampling has ended by itself: with an error, or because the targets have. */
int feed_end_fd(const struct feed *feed);
/* Only after that. */
bool feed_has_failed(const struct feed *feed);
/* A copy, for the caller to clear. */
struct window feed_window(struct feed *feed);
