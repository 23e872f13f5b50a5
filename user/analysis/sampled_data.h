/* What to try where there is no advice, or the advice is doubted. */
#pragma once

#include "analysis/advice.h"

/*
 * The sampled data on base pages that a collapse could reach, as advice with ranges and nothing
 * else, busiest process first. The caller frees each with advice_deinit(), and the list.
 */
advice_list sampled_data_as_advice(const struct heat *heat);
