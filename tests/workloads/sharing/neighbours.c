/*
 * Two threads use neighbouring fields, objects and values, and one lock, until they are
 * killed. With FIXED, the first three are as `pgbpf c2c` advises. It is C and C++.
 */
#include <pthread.h>
#include <stdalign.h>
#include <stdio.h>

#if !defined(FIXED)
#define APART
#define TYPE_APART
#elif defined(__cplusplus)
#define APART alignas(64)
#define TYPE_APART alignas(64)
#else
#define APART alignas(64)
#define TYPE_APART
#endif

struct Counters {
	APART long hits;
	APART long misses;
};

struct TYPE_APART Shard {
#ifndef __cplusplus
	APART
#endif
	long count;
	long limit;
};

struct Cache {
	long uses;
	pthread_mutex_t mu;
};

alignas(128) struct Counters counters;
alignas(128) struct Shard shards[2];
alignas(128) struct Cache cache = { 0, PTHREAD_MUTEX_INITIALIZER };
#ifdef FIXED
alignas(128) struct Total {
	alignas(64) long value;
} totals[2];
#define TOTAL(i) totals[i].value
#else
alignas(128) long totals[2];
#define TOTAL(i) totals[i]
#endif

/* Twice, so that a sample after the first is at no branch's target. */
#define ADD(place)                                                                                 \
	(__atomic_fetch_add(&(place), 1, __ATOMIC_RELAXED),                                        \
	 __atomic_fetch_add(&(place), 2, __ATOMIC_RELAXED))

static void *work(void *second)
{
	struct Shard *shard = &shards[second != NULL];

	for (unsigned int i = 0;; i++) {
		if (second)
			ADD(counters.misses);
		else
			ADD(counters.hits);
		ADD(shard->count);
		ADD(TOTAL(second != NULL));
		if (i % 4)
			continue;
		pthread_mutex_lock(&cache.mu);
		ADD(cache.uses);
		pthread_mutex_unlock(&cache.mu);
	}
	return NULL;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, &thread);
	puts("ready");
	fflush(stdout);
	work(NULL);
}
