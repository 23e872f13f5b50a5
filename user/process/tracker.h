/*
 * Which process had which pid, and what it had mapped, at a given time. It is fed the kernel's
 * announcements in the order of time, live or from a recording. A live tracker reads /proc for what
 * was not announced, and only for processes that it is asked about. Nor does it open the files of
 * any other.
 */
#pragma once

#include "process/area_log.h"
#include "records.h"

/* One program image of one process: an exec starts another. */
struct process {
	uint64_t id; /* never reused */
	uint32_t pid;
	uint32_t exec_count; /* of those that we saw */
	uint32_t exec_id;    /* the kernel's count; 0 until BPF has told it */
	uint64_t start_ticks, heap_start;
	uint64_t since_ns, until_ns; /* until_ns is UINT64_MAX while it runs */
	char comm[16];		     /* empty if unknown */
	char *cgroup;		     /* NULL if unknown */
	bool forks;		     /* a child of it ran on without an exec */
	/* As in process_facts. 0 and empty before its first sample. */
	uint32_t founder_pid;
	uint64_t founder_start_ticks;
	char founder_comm[16];
	char *java_service; /* by what its founder runs, if that is a JVM; or NULL */

	/* The tracker's own. */
	struct address_space space;
	struct area_log log;	 /* comes after `space`; empty once it has been asked about */
	struct process *earlier; /* with this pid */
	struct code_file *jit;
	uint64_t program_id; /* of the first file that it mapped code from */
	uint32_t parent_pid;
	uint32_t instance; /* BPF's; 0 before its first sample */
	uint32_t areas_read;
	uint64_t cgroup_id;
	uint64_t
		unread_ns; /* unless 0, /proc was due then, and is asked for each address instead */
	uint64_t fork_ns, leader_exit_ns, used_ns, maps_read_ns, refresh_ns, perf_map_tried_ns;
	bool whole;	  /* `space` lacks nothing that was announced */
	bool inherits;	  /* what `space` lacks is in the parent's, as of the fork */
	bool doubted;	  /* announcements were lost in its lifetime */
	bool is_wanted;	  /* its mappings were asked about */
	bool is_single;	  /* it is known to have had only one thread */
	bool is_headless; /* its main thread had exited when it was met */
	bool identified;  /* /proc was asked who it is */
};

struct tracker;

struct tracker *tracker_create(bool live);
void tracker_destroy(struct tracker *tracker);

/* Holds its reading of /proc to a share of a core, which is in proportion to `scale`. */
void tracker_limit(struct tracker *tracker, unsigned int scale);
/* For surveys of its processes under that limit, or NULL. */
struct survey_history *tracker_survey_history(const struct tracker *tracker);

typedef void process_visitor(void *context, const struct process *process);
/*
 * `forgot` is told when the mappings of a process that was met must be read from /proc again. Meet
 * it at its next sample: it may be gone by the drain after that.
 */
void tracker_on_forgetting(struct tracker *tracker, process_visitor *forgot, void *context);

/* A new thread is a fork with pid == parent_pid. */
void tracker_fork(struct tracker *tracker, uint32_t pid, uint32_t parent_pid, uint64_t time_ns);
/* It had a child that ended with no exec, and that nobody will ask about. */
void tracker_fork_and_exit(struct tracker *tracker, uint32_t parent_pid, uint64_t time_ns);
/* Only the main thread names a process. */
void tracker_comm(struct tracker *tracker, uint32_t pid, const char *comm, bool exec,
		  uint64_t time_ns);
void tracker_exit(struct tracker *tracker, uint32_t pid, uint32_t tid, uint64_t time_ns);
/*
 * `area` is copied. A live tracker opens its file; for a recording, set `area->file` yourself.
 * False if it has no use for this process's mappings.
 */
bool tracker_map(struct tracker *tracker, uint32_t pid, const struct area *area);
/* Announcements were lost, so what we hold may be stale. */
void tracker_distrust(struct tracker *tracker);
/* The same, where they told only of mappings that hold no code, up to that time. */
void tracker_distrust_data(struct tracker *tracker, uint64_t until_ns);
/* The same, where they told of any mappings. */
void tracker_distrust_code(struct tracker *tracker, uint64_t until_ns);
/* Frees processes that ended before that time and were never sampled, if there are many. */
void tracker_shed(struct tracker *tracker, uint64_t before_ns);
/* Frees what samples taken after `before_ns` cannot need. */
void tracker_prune(struct tracker *tracker, uint64_t before_ns);

/* The process that had `pid` at that time; never NULL. Valid until the next prune. */
struct process *tracker_process(struct tracker *tracker, uint32_t pid, uint64_t time_ns);
/* What BPF saw of a process at its first sample. */
struct first_sight {
	uint32_t pid, instance;
	const char *comm;
	uint64_t cgroup_id, time_ns;
	struct process_facts facts;
};

/* False if its start should have been announced and was not, or it has outlived its "exit". */
bool tracker_saw_start(const struct tracker *tracker, const struct first_sight *sight,
		       bool began_before_us);

/* Learns its name and mappings now, since it may be gone by the next drain. */
void tracker_meet(struct tracker *tracker, const struct first_sight *sight);
/* The process with this id, if it still runs. */
struct process *tracker_running(struct tracker *tracker, uint32_t pid, uint64_t id);
/* Whether it is known to have exited, or made an exec. */
bool tracker_has_ended(struct tracker *tracker, uint32_t pid, uint64_t id);
/*
 * Its mapping of `address` at that time. NULL if there was none, or a lost announcement may have
 * replaced it. Valid until the next call on the tracker.
 */
const struct area *tracker_area(struct tracker *tracker, struct process *process, uint64_t address,
				uint64_t time_ns);
/*
 * mremap() is not announced, nor is munmap(). For an anonymous page at `address`, where
 * tracker_area() gave `area`: 0, unless only a move can have brought it there. Else a number that
 * all such addresses between the same two mappings share.
 */
uint64_t tracker_moved_place(struct tracker *tracker, struct process *process,
			     const struct area *area, uint64_t address);
/* Its cgroup's path, or NULL. A new `cgroup_id` says that it moved. */
const char *tracker_cgroup(struct tracker *tracker, struct process *process, uint64_t cgroup_id);

/* Code, as a file and an offset; for kernel and JIT code the offset is the address. */
struct code_place {
	struct code_file *file; /* NULL if nothing is known to be mapped there */
	uint64_t offset;
};

struct code_place tracker_code(struct tracker *tracker, struct process *process, uint64_t ip,
			       uint64_t time_ns);

/* Its mappings of files that hold code, and those of the parents that it inherits from. */
void tracker_each_code_area(struct tracker *tracker, struct process *process, area_visitor *visit,
			    void *context);

/* If `address` is in the data of the file whose code is at `ip`, gives where that file starts. */
bool tracker_image_base(struct tracker *tracker, struct process *process, uint64_t ip,
			uint64_t address, uint64_t time_ns, uint64_t *base);

/* The kernel announces the heap's first pages before it knows them for the heap. */
static inline const char *area_name(const struct process *process, const struct area *area)
{
	return area->start && area->start == process->heap_start && !area->inode ? "[heap]"
										 : area_title(area);
}

static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}
