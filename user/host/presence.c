#include "host/presence.h"

#include "host/calibration.h"
#include "process/procfs.h"

void presence_add_to(struct profile *profile)
{
	char boot_id[BOOT_ID_BYTES];
	struct proc_stat stat;

	if (proc_read_boot_id(boot_id))
		return;
	/* One that is not found may be hidden from us, or in another namespace. */
	table_each(struct profile_process, process, &profile->processes)
		if (!process->has_ended &&
		    same_text(profile_text(profile, process->boot_id), boot_id) &&
		    !proc_read_stat(process->pid, &stat) && stat.state != 'Z' &&
		    stat.start_ticks == process->start_ticks)
			process->runs_now = true;
}

void this_machine_add_to(struct profile *profile)
{
	calibration_add_to(profile);
	presence_add_to(profile);
}
