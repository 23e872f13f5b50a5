#include "source/hardware.h"

#include <errno.h>
#include <sys/param.h>

#include "source/planner.h"

static const struct {
	struct hardware_source is;
	int (*plan)(struct planner *planner);
} sources[] = {
	{ { SOURCE_PEBS, VENDOR_INTEL, "an Intel CPU",
	    "this CPU or kernel offers no PEBS load sampling" },
	  plan_pebs },
	{ { SOURCE_IBS, VENDOR_AMD, "an AMD CPU", "IBS is off: enable it in the firmware" },
	  plan_ibs },
	/* arm64 has no bit that tells a VM. */
	{ { SOURCE_SPE, VENDOR_ARM, "an arm64 CPU with SPE",
	    "there is no SPE PMU: VMs have none, and bare metal needs the arm_spe_pmu module" },
	  plan_spe },
	{ { SOURCE_MARKED, VENDOR_IBM, "a POWER9 or later CPU",
	    "this CPU, or this kernel's driver for it, samples no loads: that takes POWER9 or later" },
	  plan_marked },
};

const struct hardware_source *hardware_source_at(size_t index)
{
	return index < ARRAY_SIZE(sources) ? &sources[index].is : NULL;
}

static uint32_t default_frequency_hz(const struct machine *machine)
{
	return MIN(DEFAULT_PMU_HZ, machine->most_hz ?: UINT32_MAX);
}

int plan_hardware_events(const struct machine *machine, enum source source,
			 const struct source_request *request, struct event_plan *plan)
{
	struct planner planner = { .machine = machine, .request = request, .plan = plan };
	int error = -ENOENT;

	*plan = (struct event_plan){ .source = source,
				     .unit = UNIT_ACCESSES,
				     .period = request->period };
	if (!plan->period)
		plan->frequency_hz = request->frequency_hz ?: default_frequency_hz(machine);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (sources[i].is.source == source)
			error = sources[i].plan(&planner);
	if (error)
		vec_free(&plan->events);
	return error;
}
