#pragma once

#define PGBPF_VERSION "0.1.0"
