/*
 * Within a fault, names only tell its parts apart. Functions that many kinds of work call, such as
 * locks and the page allocator, count for nothing outside one.
 */
#include "tally/kernel_work.h"

#include <fnmatch.h>

#include "util/alloc.h"
#include "util/scope.h"

/* The first that matches wins. Patterns are without leading underscores. */
static const struct {
	enum kernel_work work;
	const char *patterns;
} functions[] = {
	{ KERNEL_WORK_ZEROING,
	  "clear_page clear_page_[eor]* clear_pages* pi_clear_page clear_huge_page clear_subpage "
	  "clear_gigantic_page clear_*highpage* clear_user_page* folio_zero_user "
	  "kernel_init_*pages init_pages_in_batches post_alloc_hook prep_new_page" },
	{ KERNEL_WORK_COPY,
	  "copy_page copy_page_regs pi_copy_page copy_*highpage copy_*huge_page copy_subpage "
	  "copy_user_large_folio copy_user_gigantic_page folio_copy folio_mc_copy "
	  "copypage_power7 copy_user_page" },
	{ KERNEL_WORK_COLLAPSE, "collapse_* hpage_collapse_* khugepaged* madvise_collapse" },
	{ KERNEL_WORK_COMPACTION,
	  "compact_* compaction_* try_to_compact_pages isolate_migratepages* isolate_freepages* "
	  "fast_find_migrateblock pageblock_pfn_to_page reset_isolation_* migrate_pages* "
	  "migrate_folio* try_to_migrate* remove_migration_p*" },
	{ KERNEL_WORK_RECLAIM,
	  "shrink_node* shrink_lruvec shrink_*active_list shrink_page_list shrink_folio_list "
	  "shrink_slab do_shrink_slab *try_to_free_*pages isolate_lru_* try_to_unmap* "
	  "page_referenced* folio_referenced* evict_folios scan_folios isolate_folios sort_folio "
	  "lru_gen_look_around remove_mapping pageout swap_write* workingset_eviction "
	  "madvise_cold_or_pageout_* folio_alloc_swap alloc_swap_scan_* zswap_store*" },
	{ KERNEL_WORK_PAGE_TABLES,
	  "zap_p[tmu4][ed]* zap_present_* zap_page_range* zap_vma* zap_huge_p* do_zap_pte_range "
	  "unmap_page_range unmap_vmas unmap_single_vma unmap_region unmap_hugepage_range "
	  "exit_mmap free_pgtables free_p?d_range tlb_* *flush_tlb* *_remove_*rmap* "
	  "free_pages_and_swap_cache free_swap_cache release_pages folios_put_refs "
	  "copy_page_range copy_p[tmu4][ed]_range copy_present_* copy_huge_pmd "
	  "copy_hugetlb_page_range change_p[tmu4][ed]_range change_protection* move_page_tables "
	  "p[tmu][ed]_alloc* p[tmu][ed]_free* split_huge_p* folio_split vm_normal_page "
	  "radix__tlb_flush hash__tlb_flush flush_hash_* hpte_need_flush" },
	{ KERNEL_WORK_FAULT,
	  "*_page_fault do_user_addr_fault do_mem_abort do_translation_fault el0_[di]a "
	  "handle_mm_fault handle_pte_fault lock_vma_under_rcu lock_mm_and_find_vma "
	  "vma_start_read mas_walk mtree_range_walk "
	  "do_pte_missing do_anonymous_page do_huge_pmd_* do_fault do_read_fault do_cow_fault "
	  "do_shared_fault finish_fault do_wp_page wp_page_* do_swap_page filemap_map_* "
	  "filemap_fault next_uptodate_* set_pte_range do_set_p[tm][ed] alloc_set_pte "
	  "shmem_fault hugetlb_fault hugetlb_no_page *_add_*_rmap* "
	  "data_access_* do_hash_fault hash_page* hash_preload" },
};

static bool matches_any(const char *name, const char *patterns)
{
	for (size_t length; *patterns; patterns += length + (patterns[length] == ' ')) {
		char pattern[48];

		length = strcspn(patterns, " ");
		if (*patterns != *name && *patterns != '*')
			continue;
		snprintf(pattern, sizeof(pattern), "%.*s", (int)length, patterns);
		if (!fnmatch(pattern, name, 0))
			return true;
	}
	return false;
}

static enum kernel_work work_in_fault(const char *name, enum kernel_work alone)
{
	if (alone && alone != KERNEL_WORK_PAGE_TABLES)
		return alone;
	return matches_any(name, "copy_mc_* copy_user_* rep_movs_* memcpy*") ? KERNEL_WORK_COPY
									     : KERNEL_WORK_FAULT;
}

struct function_work kernel_work_of_function(const char *symbol)
{
	enum kernel_work work = KERNEL_WORK_NONE;

	symbol = symbol ? symbol + strspn(symbol, "_") : "";
	/* The compiler's clones end in .isra.0, .cold and the like. */
	scoped_free char *name = str_format("%.*s", (int)strcspn(symbol, ". "), symbol);

	for (size_t i = 0; !work && i < ARRAY_SIZE(functions); i++)
		work = matches_any(name, functions[i].patterns) ? functions[i].work : work;
	return (struct function_work){ work, work_in_fault(name, work) };
}

enum kernel_work kernel_work_of_thread(const char *comm)
{
	if (same_text(comm, "khugepaged"))
		return KERNEL_WORK_COLLAPSE;
	if (starts_with(comm, "kcompactd"))
		return KERNEL_WORK_COMPACTION;
	return starts_with(comm, "kswapd") ? KERNEL_WORK_RECLAIM : KERNEL_WORK_NONE;
}
