/* Checks the targets, and hands them to BPF. An error has been logged. */
#pragma once

#include "collect/following.h"
#include "collect/options.h"
#include "collect/sampler.h"

/* Before the programs are loaded. 0 or -errno. */
int targets_prepare(const struct targets *targets, struct load_options *options);
/* After that. It also starts `following` them. 0 or -errno. */
int targets_install(const struct targets *targets, struct sampler *sampler,
		    struct following *following);
/* Whether all that --pid named has exited, later children too. */
bool targets_are_gone(const struct targets *targets, const struct sampler *sampler);
