/* Where debuginfod's downloads are kept. The library fails if it cannot write there. */
#pragma once

/* By the rules of debuginfod-client-config(7); NULL with no home. The caller frees it. */
char *download_folder_usual(void);
/*
 * The first that we can write of the usual one, one in our cache, and one among temporary files;
 * failing all, the last. `cache_dir_fd` may be -1. The caller frees it.
 */
char *download_folder_choose(int cache_dir_fd);
/* Makes it if need be. 0, or -errno if we cannot write there, or it is another user's. */
int download_folder_prepare(const char *path);
