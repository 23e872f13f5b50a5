/* Which debuginfod servers --debuginfod stands for. Nothing here touches the network. */
#pragma once

/* The words of our /etc/debuginfod/NAME.SUFFIX files, which a login shell would export; or NULL. */
char *debuginfod_configured(const char *suffix, const char *separator);
/*
 * The public server of the distribution in that root (-1 for ours), or NULL. It is one of a fixed
 * list, so a container cannot choose where we connect.
 */
const char *debuginfod_of_distribution(int root_fd);
