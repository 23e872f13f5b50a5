#include "agent/light_services.h"

#include "profile/busiest.h"
#include "profile/merge.h"
#include "util/scope.h"

/* Each interval adds a run, and the processes that have come since. */
enum {
	MOST_INTERVALS = 60,
};

static void copy_light(struct profile *into, const struct advice_report *report)
{
	const struct profile *from = report->heat.profile;
	scoped_free bool *kept = mem_alloc(from->processes.count + 1, sizeof(*kept));
	scoped(table_clear) struct table names = TABLE_SET(name_id);

	vec_each(finding, &report->services)
		if (service_is_light(finding))
			table_intern(&names, &finding->service->name);
	table_each(const struct profile_process, process, &from->processes)
		kept[table_id(&from->processes, process)] =
			table_find(&names, &(name_id){ profile_service(process) });
	profile_merge_processes(into, from, BUSIEST_PARTS, kept, NULL);
}

void light_services_add(struct light_services *light, const struct advice_report *interval,
			struct service_metrics *metrics)
{
	if (light->intervals == MOST_INTERVALS)
		light_services_clear(light);
	scoped_profile *pool = light->pool ?: profile_create();
	scoped(advice_report_deinit) struct advice_report report;

	copy_light(pool, interval);
	advice_report_init(&report, pool);
	vec_each(finding, &report.services)
		if (!service_is_light(finding))
			service_metrics_add_finding(metrics, pool, finding);
	light->pool = profile_create();
	light->intervals++;
	copy_light(light->pool, &report);
}

void light_services_clear(struct light_services *light)
{
	profile_destroy(light->pool);
	*light = (struct light_services){ 0 };
}
