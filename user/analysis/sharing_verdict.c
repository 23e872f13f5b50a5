/*
 * Thread ids tell who used which bytes in a whole run, which misleads once tasks move between
 * threads. What other CPUs wrote at the moment of a sample does not, so that decides wherever it is
 * known.
 */
#include "analysis/sharing_verdict.h"

#include <sys/param.h>

#include "profile/standard_library.h"

enum {
	/* What the timer must have seen of a thread on a line, for it to count as a user. */
	TIMER_MIN_SAMPLES = 3,
	TIMER_MIN_PERCENT = 2,
	/* Many threads, each below that, are no strays, given this much together. */
	TIMER_CROWD_PERCENT = 25,
	/* Samples that saw a change: enough to be no strays, and to speak for a field that saw
	 * none. */
	FEW_CHANGES = 3,
	SEVERAL_CHANGES = 8,
	/* Private bytes are never overwritten, so a small part of the changes is proof. */
	OVERWRITTEN_PERCENT = 3,
	/* Of a line's samples, to show a writer that has no samples of its own. */
	CHANGED_PERCENT = 5,
	/*
	 * Of a line's samples, on shared bytes. These keep the line moving wherever the others go,
	 * and any field may take the miss. At a half, two like fields would be a toss of a coin.
	 */
	TRUE_SHARING_PERCENT = 20,
	/* Of a field's samples, from one thread, for it to pass as that thread's own. */
	OWNER_PERCENT = 90,
	MUTEX_KIND_OFFSET = 16, /* in glibc, on every 64-bit machine */
};

struct thread_use {
	uint32_t id, is_cpu;

	uint64_t samples;
	uint16_t cpu; /* one that it ran on */
};

struct use {
	uint32_t threads;
	bool written, has_owner;
};

/* Stray samples make no user. A crowd of light threads makes one, or on several CPUs two. */
static uint32_t users_under_timer(const struct table *threads, uint64_t samples)
{
	const struct thread_use *first_light = NULL;
	uint32_t users = 0, crowd_users = 1;
	uint64_t crowd_samples = 0;

	table_each(const struct thread_use, thread, threads) {
		if (thread->samples * 100 >= samples * TIMER_MIN_PERCENT) {
			users += thread->samples >= TIMER_MIN_SAMPLES;
			continue;
		}
		first_light = first_light ?: thread;
		crowd_users = thread->cpu != first_light->cpu ? 2 : crowd_users;
		crowd_samples += thread->samples;
	}
	return users + (first_light && crowd_samples * 100 >= samples * TIMER_CROWD_PERCENT
				? crowd_users
				: 0);
}

/* Who uses these bytes of a line. */
static struct use use_of_bytes(const struct line_finder *finder, struct run_of_accesses run,
			       uint32_t first, uint32_t count)
{
	struct table threads = TABLE(struct thread_use, samples);
	bool timer = finder->sharing->evidence == EVIDENCE_TIMER;
	struct use use = { 0 };
	uint64_t samples = 0;

	accesses_each(placed, run) {
		const struct profile_line_access *access = placed->access;
		uint32_t offset = access->address % finder->sharing->line_bytes;
		uint32_t bytes = site_or_none(finder->profile, access->site)->access_bytes ?: 1;

		if (offset >= first + count || offset + bytes <= first)
			continue;
		/* The kernel's private data belongs to a CPU, whichever thread runs there. */
		bool by_cpu = (access->address >> 63 || access->tid == TID_OF_CROWD) &&
			      access->cpu != LINE_CPU_UNKNOWN;
		struct thread_use key = { by_cpu ? access->cpu : access->tid, .is_cpu = by_cpu };
		struct thread_use *thread = table_put(&threads, &key, NULL);

		thread->samples += access->totals.samples;
		thread->cpu = access->cpu;
		samples += access->totals.samples;
		use.written |= access_writes(finder->profile, access);
	}
	use.threads = timer ? users_under_timer(&threads, samples) : threads.count;
	table_each(const struct thread_use, thread, &threads)
		use.has_owner |= thread->samples >= TIMER_MIN_SAMPLES &&
				 thread->samples * 100 >= samples * OWNER_PERCENT;
	table_clear(&threads);
	return use;
}

static bool has_seen_a_writer(const struct sharing_line *line)
{
	const struct sharing_counts *counts = &line->counts;

	return counts->changed >= FEW_CHANGES &&
	       counts->changed * 100 >= (counts->totals.samples - counts->late) * CHANGED_PERCENT;
}

bool sharing_is_contended(const struct line_finder *finder, struct run_of_accesses run,
			  const struct sharing_line *line)
{
	if (finder->sharing->evidence != EVIDENCE_TIMER)
		return line->counts.local + line->counts.remote > 0;
	if (has_seen_a_writer(line))
		return true;
	struct use use = use_of_bytes(finder, run, 0, finder->sharing->line_bytes);

	return use.threads > 1 && use.written && line->users.cpus.count > 1;
}

/* Samples at which another CPU wrote these very bytes. An access may count its neighbours. */
static uint64_t count_overwrites(const struct line_finder *finder, struct run_of_accesses run,
				 const struct sharing_field *field)
{
	uint32_t line_bytes = finder->sharing->line_bytes;
	uint64_t count = 0;

	accesses_each(placed, run)
		if (placed->access->address % line_bytes == field->offset &&
		    changes_in_line(placed->access, line_bytes) & bytes_of_field(field))
			count += placed->access->changes.overwritten;
	return count;
}

/* pthread_mutex_lock() reads the mutex's kind first, and so that often takes the lock's miss. */
static bool is_part_of_a_lock(const struct profile *profile, const struct sharing_line *line,
			      const struct sharing_field *field)
{
	const struct profile_site *site = site_or_none(profile, field->code.items[0].site);
	const struct profile_image *image = table_at(&profile->images, site->image);

	if (field_is_written(field) || !image || !image->path ||
	    !is_standard_image(profile_text(profile, image->path)))
		return false;
	vec_each(other, &line->fields)
		vec_each(code, &other->code)
			if (other->counts.stores &&
			    site_or_none(profile, code->site)->image == site->image)
				return true;
	return false;
}

/* What a field's own samples say. */
struct testimony {
	bool is_overwritten;
	bool is_bystander; /* other bytes of its line change, and never its own */
	bool is_ignored;
};

static struct testimony testimony_of(const struct line_finder *finder, struct run_of_accesses run,
				     const struct sharing_line *line,
				     const struct sharing_field *field)
{
	uint64_t changes = field->counts.changed, overwrites = count_overwrites(finder, run, field);

	if (is_part_of_a_lock(finder->profile, line, field))
		return (struct testimony){ .is_ignored = true };
	if (overwrites && overwrites * 100 >= changes * OVERWRITTEN_PERCENT)
		return (struct testimony){ .is_overwritten = true };
	return (struct testimony){ .is_bystander = changes >= FEW_CHANGES };
}

static byte_mask whole_words(byte_mask bytes)
{
	byte_mask words = 0;

	for (byte_mask word = 0xff; word; word <<= WORD_BYTES)
		words |= bytes & word ? word : 0;
	return words;
}

/*
 * Its own samples cannot show that a field is private: it may be a lock that is held too briefly to
 * be seen, or lie under one. That takes a witness, which sees what the field's own task writes.
 */
static bool is_seen_to_be_private(const struct sharing_line *line,
				  const struct testimony *testimonies, size_t index)
{
	const struct sharing_field *field = &line->fields.items[index];
	byte_mask own_writes = bytes_of_field(field) | ~whole_words(field->saw_changed);
	bool is_bystander = testimonies[index].is_bystander, has_witness = false, has_lock = false;

	for (size_t i = 0; i < line->fields.count; i++) {
		const struct sharing_field *other = &line->fields.items[i];

		has_lock |= testimonies[i].is_overwritten;
		has_witness |= i != index && testimonies[i].is_bystander &&
			       other->saw_changed & own_writes &&
			       (is_bystander || other->counts.changed >= SEVERAL_CHANGES);
	}
	return has_witness && (is_bystander || !has_lock);
}

/* Whoever reads the kind of a lock uses its word too, which may have few samples of its own. */
static uint32_t bytes_used_together(const struct sharing_line *line,
				    const struct testimony *testimonies, size_t index)
{
	const struct sharing_field *field = &line->fields.items[index];
	uint32_t bytes = field->bytes ?: 1;

	for (size_t i = index + 1; field->counts.stores && i < line->fields.count; i++)
		if (testimonies[i].is_ignored &&
		    line->fields.items[i].offset == field->offset + MUTEX_KIND_OFFSET)
			bytes = MAX(bytes, MUTEX_KIND_OFFSET + 1);
	return bytes;
}

/* Snoops prove a writer even where none was seen; any shared bytes may be its target. */
static bool is_shared_by_threads(const struct line_finder *finder, struct run_of_accesses run,
				 const struct sharing_line *line, uint32_t offset, uint32_t bytes)
{
	struct use use = use_of_bytes(finder, run, offset, bytes);

	return use.threads > 1 &&
	       (use.written || !(line->counts.stores || has_seen_a_writer(line)));
}

/* A watch sees nothing of the other half of a long line. */
static bool is_used_in_turns(const struct line_finder *finder, const struct sharing_line *line)
{
	bool uses_half[2] = { 0 };

	vec_each(field, &line->fields)
		uses_half[field->offset / WATCHED_BYTES] = true;
	return finder->sharing->evidence == EVIDENCE_TIMER && !(uses_half[0] && uses_half[1]) &&
	       watches_show_turns(watches_of(line));
}

/* Where thread ids decide, a field with a sample or two looks private whoever uses it. */
static bool is_too_sparse(const struct line_finder *finder, struct run_of_accesses run,
			  const struct sharing_line *line, const struct testimony *testimonies)
{
	uint64_t samples = 0, telling_samples = 0;

	if (finder->sharing->evidence != EVIDENCE_TIMER)
		return false;
	for (size_t i = 0; i < line->fields.count; i++) {
		const struct sharing_field *field = &line->fields.items[i];
		struct use use = use_of_bytes(finder, run, field->offset, field->bytes ?: 1);

		if (testimonies[i].is_bystander)
			return false;
		if (testimonies[i].is_ignored && !use.has_owner)
			continue;
		samples += field->counts.totals.samples;
		telling_samples +=
			use.has_owner || use.threads > 1 ? field->counts.totals.samples : 0;
	}
	return telling_samples * 2 <= samples;
}

void sharing_judge(const struct line_finder *finder, struct run_of_accesses run,
		   struct sharing_line *line)
{
	struct testimony testimonies[2 * WATCHED_BYTES];
	uint64_t samples = 0, shared_samples = 0;

	for (size_t i = 0; i < line->fields.count; i++)
		testimonies[i] = testimony_of(finder, run, line, &line->fields.items[i]);
	for (size_t i = 0; i < line->fields.count; i++) {
		struct sharing_field *field = &line->fields.items[i];

		field->truly_shared =
			testimonies[i].is_overwritten ||
			(!is_seen_to_be_private(line, testimonies, i) &&
			 is_shared_by_threads(finder, run, line, field->offset,
					      bytes_used_together(line, testimonies, i)));
		samples += testimonies[i].is_ignored ? 0 : field->counts.totals.samples;
		shared_samples += field->truly_shared ? field->counts.totals.samples : 0;
	}
	line->is_used_in_turns = is_used_in_turns(finder, line);
	if (line->users.threads.count < 2 && !has_seen_a_writer(line))
		line->kind = SHARING_UNKNOWN;
	else if (shared_samples && shared_samples * 100 >= samples * TRUE_SHARING_PERCENT)
		line->kind = SHARING_TRUE;
	else
		line->kind = is_too_sparse(finder, run, line, testimonies) ? SHARING_UNKNOWN
									   : SHARING_FALSE;
}
