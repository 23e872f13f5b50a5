/* What a PMU said of an access, put into a sample: the same in BPF, for SPE and for perf.data. */
#pragma once

#include "ibs.h"
#include "records.h"

static inline __u8 data_source_op(__u64 word)
{
	if (word & DATA_OP_LOAD)
		return word & DATA_OP_STORE ? OP_RMW : OP_LOAD;
	return word & DATA_OP_STORE ? OP_STORE : OP_UNKNOWN;
}

/* An address of 0 is none, as is POWER's of all ones. The page size is left to the caller. */
static inline void sample_set_address(struct sample *sample, __u64 address)
{
	address = address == ~0ULL ? 0 : address;
	sample->address = address;
	sample->key.address_quality = address ? ADDRESS_EXACT : ADDRESS_UNKNOWN;
	sample->key.page_miss = address ? PAGE_MISS_NONE : PAGE_MISS_NO_ADDRESS;
}

static inline void sample_set_access(struct sample *sample, __u64 word, __u64 address,
				     __u32 latency_cycles)
{
	sample_set_address(sample, address);
	sample->key.data_source = word & DATA_DECODED_BITS;
	sample->key.op = data_source_op(word);
	sample->latency_cycles = latency_cycles;
	if (word & (DATA_TLB_HIT | DATA_TLB_MISS))
		sample->tlb_hit = word & DATA_TLB_HIT ? ANSWER_YES : ANSWER_NO;
}

/* The word of an event that counts only stores. Linux 6.1 marks those of E-cores as loads. */
static inline __u64 data_source_of_store(__u64 word)
{
	return (word & ~(DATA_OP_NA | DATA_OP_LOAD)) | DATA_OP_STORE;
}

/* POWER's driver does not know whether an access was locked, and does not mark that as unknown. */
static inline void sample_set_marked(struct sample *sample)
{
	sample->key.data_source |= sample->key.data_source ? DATA_LOCK_NA : 0;
}

/* A guest's addresses mean nothing in the process that runs it. */
static inline void sample_set_guest(struct sample *sample)
{
	sample->key.ip = sample->address = sample->physical_address = 0;
	sample->key.flags &= ~SAMPLE_IN_KERNEL;
	sample->key.address_quality = ADDRESS_UNKNOWN;
	if (sample->key.op != OP_NONE)
		sample->key.page_miss = PAGE_MISS_GUEST;
}

/* IBS tags every kind of operation. One that touches no memory is counted, and weighs nothing. */
static inline void sample_set_no_access(struct sample *sample)
{
	sample_set_access(sample, 0, 0, 0);
	sample->key.op = OP_NONE;
	sample->key.page_miss = PAGE_MISS_NO_ACCESS;
	sample->weight = 0;
}

/* `kernel_word` is the kernel's reading of the record, which knows more CPUs; 0 if it has none. */
static inline void sample_set_ibs(struct sample *sample, const struct ibs_record *record,
				  __u32 quirks, __u64 kernel_word)
{
	const struct ibs_registers *ibs = &record->registers;
	__u64 word = kernel_word;

	if (!(ibs->data3 & (IBS_LOAD | IBS_STORE))) {
		sample_set_no_access(sample);
		return;
	}
	if (!data_source_op(word))
		word = ibs_data_source(ibs, record->capabilities, quirks);
	sample_set_access(sample, word, ibs->data3 & IBS_ADDRESS_VALID ? ibs->address : 0,
			  ibs_latency(ibs->data3));
	sample->key.tlb_page_shift = ibs_tlb_page_shift(ibs->data3, record->capabilities);
	sample->tlb_refill_cycles = ibs_tlb_refill_cycles(ibs->data3);
	sample->tells_tlb_refill = 1;
	if (ibs->data3 & IBS_PHYSICAL_VALID)
		sample->physical_address = ibs->physical_address;
	/* The IP is then that of the interrupt, which is neither the access nor next to it. */
	if (ibs->data & IBS_DATA_IP_INVALID)
		sample->key.ip = 0;
}
