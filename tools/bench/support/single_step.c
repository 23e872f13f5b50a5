/*
 * single_step PID STEPS: steps through a running program in short bursts, and takes each
 * instruction for a timer sample. Prints how often the scripts name the access that really ran
 * before, as JSON, and their errors on standard error.
 */
#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../../../tests/unit/local_finder.h"
#include "../../../tests/unit/run_script.h"
#include "arch/host.h"
#include "debuginfo/decode.h"
#include "insn/step_back.h"
#include "util/scope.h"
#include "util/table.h"

enum {
	BURST_STEPS = 400,
	PAUSE_US = 3000,
};

enum verdict {
	EXACT,
	LIKELY,
	NO_ACCESS,
	ESTIMATED,
	UNDECIDED,
	LOST,
	VERDICTS
};

struct image {
	uint64_t start;

	uint64_t end, offset;
	struct binary *binary;
};

/* An instruction of the running program. */
struct spot {
	uint64_t ip;

	const struct function *function;
	const struct placed_recipe *placed;
};

struct executed {
	struct insn insn;
	uint64_t address;
};

static pid_t tid;
static struct table images, places;
static uint64_t counts[VERDICTS], errors[VERDICTS], steps;

static bool read_program(void *context, uint64_t address, void *bytes, size_t count)
{
	(void)context;
	return process_vm_readv(tid, &(struct iovec){ bytes, count }, 1,
				&(struct iovec){ (void *)address, count }, 1, 0) == (ssize_t)count;
}

static void open_images(pid_t pid)
{
	scoped_free char *name = str_format("/proc/%d/maps", pid);
	FILE *maps = fopen(name, "r");
	char line[4200], path[4097];
	struct image image;

	while (maps && fgets(line, sizeof(line), maps))
		if (sscanf(line, "%lx-%lx r-xp %lx %*s %*s %4096s", &image.start, &image.end,
			   &image.offset, path) == 4 &&
		    *path == '/' &&
		    !binary_open(open(path, O_RDONLY | O_CLOEXEC), path, local_finder(),
				 &image.binary))
			*(struct image *)table_put(&images, &image, NULL) = image;
	if (maps)
		fclose(maps);
}

static void learn_function(struct binary *binary, uint64_t address, uint64_t bias)
{
	struct function *function = decode_for_recipes(binary, address);

	if (!function)
		return;
	struct placed_recipe *placed = mem_alloc(function->insns.count, sizeof(*placed));

	for (size_t i = recipes_of_function(function, SKID_NEXT, NULL, placed); i--;)
		*(struct spot *)table_put(&places, &(uint64_t){ placed[i].address + bias }, NULL) =
			(struct spot){ placed[i].address + bias, function, &placed[i] };
}

static const struct spot *place_at(uint64_t ip)
{
	uint64_t address;

	table_each(struct image, image, &images)
		if (ip >= image->start && ip < image->end && !table_find(&places, &ip) &&
		    binary_offset_to_address(image->binary, ip - image->start + image->offset,
					     &address))
			learn_function(image->binary, address, ip - address);
	return table_put(&places, &ip, NULL);
}

static struct ring_record read_registers(void)
{
	struct user_regs_struct user;

	ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){ &user, sizeof(user) });
#if defined(__x86_64__)
	return (struct ring_record){
		.sample.key.ip = user.rip,
		.registers = { user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp,
			       user.rsp, user.r8, user.r9, user.r10, user.r11, user.r12, user.r13,
			       user.r14, user.r15, [RECIPE_REGISTER_TLS] = user.fs_base },
		.flags = { (user.eflags >> 6 & 3) | (user.eflags & 1) * FLAG_BORROW |
				   (user.eflags >> 11 & 1) * FLAG_OVERFLOW |
				   (user.eflags >> 2 & 1) * FLAG_PARITY,
			   FLAGS_TESTED | FLAG_PARITY },
	};
#elif defined(__aarch64__)
	struct ring_record record = { .sample.key.ip = user.pc,
				      .flags = { (user.pstate >> 30 & 3) |
							 (~user.pstate >> 29 & 1) * FLAG_BORROW |
							 (user.pstate >> 28 & 1) * FLAG_OVERFLOW,
						 FLAGS_TESTED } };

	memcpy(record.registers, &user, RECIPE_REGISTER_IP * sizeof(*record.registers));
	return record;
#else
	exit(1);
#endif
}

/* The instruction that is about to run, and its address by its operand alone. */
static struct executed about_to_run(const struct ring_record *record)
{
	uint8_t bytes[INSN_MAX_BYTES] = { 0 };
	struct executed next;

	read_program(NULL, record->sample.key.ip, bytes, sizeof(bytes));
	insn_decode(&host_ops.arch->isa, bytes, sizeof(bytes), record->sample.key.ip, &next.insn);
	const struct memory_operand *memory = &next.insn.memory;
	uint64_t index = memory->index < REGISTER_VECTOR ? record->registers[memory->index] : 0;

	if (memory->index_bytes == 4)
		index = memory->index_signed ? (uint64_t)(int32_t)index : (uint32_t)index;
	next.address = (memory->base < REGISTER_VECTOR ? record->registers[memory->base] : 0) +
		       (index << memory->shift) + memory->displacement +
		       (memory->segment ? record->registers[RECIPE_REGISTER_TLS] : 0);
	return next;
}

static enum verdict verdict_of(const struct count_key *key)
{
	if (key->page_miss == PAGE_MISS_NO_ACCESS)
		return NO_ACCESS;
	if (key->page_miss)
		return key->page_miss == PAGE_MISS_BRANCH_TARGET ? UNDECIDED : LOST;
	return key->address_quality == ADDRESS_EXACT	? EXACT
	       : key->address_quality == ADDRESS_LIKELY ? LIKELY
							: ESTIMATED;
}

static bool is_right(const struct sample *sample, const struct executed *truth)
{
	const unsigned int region_shift = 21;
	const struct count_key *key = &sample->key;

	if (key->page_miss == PAGE_MISS_BRANCH_TARGET)
		return true;
	if (key->op == OP_NONE)
		return !insn_accesses_data(&truth->insn);
	if (truth->insn.op == OP_NONE ||
	    ((key->flags & SAMPLE_EXACT_IP) && key->ip != truth->insn.address))
		return false;
	if (key->address_quality == ADDRESS_ESTIMATED)
		return sample->address >> region_shift == truth->address >> region_shift;
	if (!(truth->insn.flags & INSN_HAS_MEMORY))
		return key->op == OP_STACK;
	return key->page_miss || sample->address == truth->address;
}

static void judge(struct ring_record record, const struct executed *truth)
{
	const struct spot *place = place_at(record.sample.key.ip);

	steps++;
	if (!place->function ||
	    !retrace_sample(place->function, place->placed, &record, read_program, NULL))
		return;
	enum verdict verdict = verdict_of(&record.sample.key);

	counts[verdict]++;
	if (is_right(&record.sample, truth))
		return;
	errors[verdict]++;
	fprintf(stderr, "verdict %d at %lx, which came from %+ld\n", verdict,
		place->placed->address, truth->insn.address - place->ip);
}

/* A system call may block, and a step undoes an exclusive load. */
static bool can_step(const struct insn *insn)
{
	char text[64];
	uint8_t bytes[INSN_MAX_BYTES] = { 0 };

	if (insn->kind != INSN_OTHER)
		return insn->kind != INSN_LOAD || !(insn->flags & INSN_ATOMIC);
	read_program(NULL, insn->address, bytes, insn->length);
	insn_format(&host_ops.arch->isa, bytes, insn->length, 0, text, sizeof(text));
	return !starts_with(text, "syscall") && !starts_with(text, "svc") &&
	       !(insn->flags & INSN_REPEATS);
}

/* Returns the signal that ended it, or 0. */
static int step_for_a_while(void)
{
	struct executed before = { 0 }, last = { 0 };
	int status;

	for (int i = 0; i < BURST_STEPS; i++) {
		struct ring_record record = read_registers();
		struct executed next = about_to_run(&record);

		if (!can_step(&next.insn))
			break;
		if (i >= 2)
			judge(record, wait_shows_after(&before.insn, &last.insn) ? &before : &last);
		before = last;
		last = next;
		ptrace(PTRACE_SINGLESTEP, tid, 0, 0);
		if (waitpid(tid, &status, __WALL) < 0 || !WIFSTOPPED(status))
			break;
		if (WSTOPSIG(status) != SIGTRAP)
			return WSTOPSIG(status);
	}
	return 0;
}

static bool is_running(const char *stat_path)
{
	FILE *file = fopen(stat_path, "r");
	char state = 0;
	bool is_read = file && fscanf(file, "%d (%*[^)]) %c", &tid, &state) == 2;

	if (file)
		fclose(file);
	return is_read && state == 'R';
}

/* False once the process has gone. */
static bool step_its_threads(pid_t pid)
{
	scoped_free char *pattern = str_format("/proc/%d/task/*/stat", pid);
	scoped(globfree) glob_t found = { 0 };
	int status;

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		if (!is_running(found.gl_pathv[i]) || ptrace(PTRACE_SEIZE, tid, 0, 0))
			continue;
		ptrace(PTRACE_INTERRUPT, tid, 0, 0);
		waitpid(tid, &status, __WALL);
		ptrace(PTRACE_DETACH, tid, 0,
		       WSTOPSIG(status) == SIGTRAP ? step_for_a_while() : WSTOPSIG(status));
	}
	scoped_free char *exe = str_format("/proc/%d/exe", pid);

	return !access(exe, F_OK);
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "exact",	  "likely",    "no-access",
					     "estimated", "undecided", "lost" };

	if (argc != 3) {
		fputs("usage: single_step PID STEPS\n", stderr);
		return 2;
	}
	pid_t pid = (pid_t)strtol(argv[1], NULL, 10);

	images = TABLE(struct image, end);
	places = TABLE(struct spot, function);
	open_images(pid);
	while (steps < strtoull(argv[2], NULL, 10) && step_its_threads(pid))
		usleep(PAUSE_US);
	printf("{\"steps\": %lu", steps);
	for (int i = 0; i < VERDICTS; i++)
		printf(", \"%s\": [%lu, %lu]", names[i], counts[i], errors[i]);
	puts("}");
	return 0;
}
