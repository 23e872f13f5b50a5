#pragma once

#include "output/report.h"

/* `pgbpf doctor --calibrate`. A cap of 0 takes the default. The exit status, or -errno once logged.
 */
int calibrate(uint64_t cap_bytes, enum format format);
