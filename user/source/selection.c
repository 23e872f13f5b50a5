#include "source/selection.h"

#include <errno.h>

#include "source/hardware.h"
#include "source/trial.h"
#include "util/log.h"

static const struct hardware_source {
	enum source source;
	enum cpu_vendor vendor;
	const char *name, *needs;
	const char *absent; /* the likely cause, on its vendor's bare metal */
} sources[] = {
	{ SOURCE_PEBS, VENDOR_INTEL, "pebs", "an Intel CPU",
	  "this CPU or kernel offers no PEBS load sampling" },
	{ SOURCE_IBS, VENDOR_AMD, "ibs", "an AMD CPU", "IBS is off: enable it in the firmware" },
	{ SOURCE_SPE, VENDOR_ARM, "spe", "an arm64 CPU with SPE",
	  "there is no SPE PMU: it needs the arm_spe_pmu module, kpti=off and firmware support" },
};

static const char *why_absent(const struct machine *machine)
{
	if (machine->cpu.is_virtual)
		return "this VM has no memory PMU";
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (sources[i].vendor == machine->cpu.vendor)
			return sources[i].absent;
	return "this CPU has no memory PMU that pgbpf knows";
}

/* -ENOENT only if sysfs does not list the source. */
static int plan_and_try(const struct machine *machine, const struct hardware_source *source,
			const struct source_request *request, struct event_plan *plan)
{
	int error = plan_hardware_events(machine, source->source, request, plan);

	if (error)
		return error;
	error = plan_try(plan);
	if (error)
		vec_free(&plan->events);
	return error == -ENOENT ? -EOPNOTSUPP : error;
}

static int choose_named(const struct machine *machine, const struct hardware_source *source,
			const struct source_request *request, struct event_plan *plan)
{
	const char *cure = "Use --source timer, which needs no PMU.";
	int error = plan_and_try(machine, source, request, plan);

	if (error == -ENOENT && source->vendor != machine->cpu.vendor)
		return fail(error, "cannot use --source %s: it needs %s, and %s. %s", source->name,
			    source->needs, plan->note, cure);
	if (error == -ENOENT)
		return fail(error, "cannot use --source %s: %s (%s). %s", source->name,
			    why_absent(machine), plan->note, cure);
	if (error == -ERANGE)
		return fail(error, "%s.", plan->note);
	return error ? fail(error, "cannot use --source %s: %s. %s", source->name, plan->note, cure)
		     : 0;
}

static int choose_best(const struct machine *machine, const struct source_request *request,
		       struct event_plan *plan)
{
	struct source_request timer = *request;
	struct event_plan tried;
	int error = -ENOENT;

	for (size_t i = 0; i < ARRAY_SIZE(sources) && error == -ENOENT; i++)
		error = plan_and_try(machine, &sources[i], request, &tried);
	if (error == -ERANGE)
		return fail(error, "%s.", tried.note);
	if (!error) {
		*plan = tried;
		return 0;
	}
	timer.source = SOURCE_TIMER;
	plan_software_events(&timer, plan);
	plan_note(plan, "%s", error == -ENOENT ? why_absent(machine) : tried.note);
	return 0;
}

int source_choose(const struct source_request *request, struct event_plan *plan)
{
	struct machine machine = machine_here();

	if (request->source == SOURCE_AUTO)
		return choose_best(&machine, request, plan);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (sources[i].source == request->source)
			return choose_named(&machine, &sources[i], request, plan);
	plan_software_events(request, plan);
	return 0;
}
