/* Confines the worker to the descriptors that it is handed. */
#pragma once

/*
 * Drops the user id where it may and every capability, sets resource limits, and filters system
 * calls. Descriptors after `lifeline_fd` are closed. Returns 0, or -ENOSYS if all but the filter is
 * in place, or another -errno.
 */
int sandbox_enter(int lifeline_fd);
