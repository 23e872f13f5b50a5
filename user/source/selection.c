#include "source/selection.h"

#include <errno.h>

#include "profile/words.h"
#include "source/hardware.h"
#include "source/trial.h"
#include "util/log.h"

static const char *why_absent(const struct machine *machine)
{
	const struct hardware_source *source;

	if (machine->cpu.is_virtual)
		return "this VM has no memory PMU";
	for (size_t i = 0; (source = hardware_source_at(i)); i++)
		if (source->vendor == machine->cpu.vendor)
			return source->absent;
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
	const char *name = word_of(&source_words, source->source);
	int error = plan_and_try(machine, source, request, plan);

	if (error == -ENOENT && source->vendor != machine->cpu.vendor)
		return fail(error, "cannot use --source %s: it needs %s, and %s. %s", name,
			    source->needs, plan->note, cure);
	if (error == -ENOENT)
		return fail(error, "cannot use --source %s: %s (%s). %s", name, why_absent(machine),
			    plan->note, cure);
	if (error == -ERANGE)
		return fail(error, "%s.", plan->note);
	return error ? fail(error, "cannot use --source %s: %s. %s", name, plan->note, cure) : 0;
}

static void add_pmu(const struct machine *machine, const struct source_request *request,
		    struct sampling_plan *plan)
{
	const struct hardware_source *source;
	struct source_request beside = *request;
	int error = -ENOENT;

	/* They are for --samples, which has only the timer's. */
	beside.physical_addresses = false;
	/* The timer charges the PMU's interrupts to the program. */
	if (beside.frequency_hz > DEFAULT_PMU_HZ)
		beside.frequency_hz = 0;
	for (size_t i = 0; error == -ENOENT && (source = hardware_source_at(i)); i++)
		error = plan_and_try(machine, source, &beside, &plan->beside);
	if (error)
		plan_drop_beside(plan, error == -ENOENT ? why_absent(machine) : plan->beside.note);
	else
		plan_note(&plan->main, "%s", plan->beside.note);
}

int source_choose(const struct source_request *request, struct sampling_plan *plan)
{
	struct machine machine = machine_here();
	const struct hardware_source *source;

	for (size_t i = 0; (source = hardware_source_at(i)); i++)
		if (source->source == request->source)
			return choose_named(&machine, source, request, &plan->main);
	plan_software_events(request, &plan->main);
	if (request->source == SOURCE_AUTO && request->adds_pmu)
		add_pmu(&machine, request, plan);
	return 0;
}
