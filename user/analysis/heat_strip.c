/* Heat and pages of stretches of one mapping. */
#include "analysis/heat.h"

#include <sys/param.h>

enum {
	NOTABLE_REGIONS = 8,
	NOTABLE_PERCENT = 1,
	UNSIZED_PERCENT = 10,
};

struct heat_cell heat_of_range(const struct mapping_heat *mapping, uint64_t start, uint64_t end)
{
	struct region_span regions =
		regions_within(mapping->code.count ? mapping->code : mapping->data, start, end);
	struct heat_cell cell = { .start = MAX(start, mapping->mapping.start),
				  .end = MIN(end, mapping->mapping.end) };
	struct extent_span extents = extents_within(mapping->extents, cell.start, cell.end);
	uint64_t known_bytes = 0;

	vec_each(region, &regions) {
		cell.samples += region->samples;
		cell.huge_samples += region->huge_samples;
	}
	vec_each(extent, &extents) {
		uint64_t bytes = MIN(cell.end, extent->end) - MAX(cell.start, extent->start);
		double share = (double)bytes / (double)(extent->end - extent->start);

		known_bytes += bytes;
		cell.resident_bytes += (uint64_t)(share * (double)extent->resident_bytes + 0.5);
		cell.huge_bytes += (uint64_t)(share * (double)extent->huge_bytes + 0.5);
	}
	cell.measured = known_bytes == cell.end - cell.start;
	return cell;
}

size_t heat_strip(const struct process_heat *process, const struct mapping_heat *mapping,
		  struct heat_cell *cells, size_t limit)
{
	uint64_t region_bytes = process->run->pmd_page_bytes;
	uint64_t start = align_down(mapping->mapping.start, region_bytes);
	uint64_t end = mapping->mapping.end;
	uint64_t cell_bytes = align_up(howmany(end - start, limit), region_bytes);
	size_t count = 0;

	for (; start < end; start += cell_bytes)
		cells[count++] = heat_of_range(mapping, start, start + cell_bytes);
	return count;
}

static double cost_on_any_page(const struct access_costs *costs)
{
	return costs->huge + costs->sequential + costs->tlb_hit + costs->scattered;
}

bool heat_knows_sizes(const struct mapping_heat *mapping)
{
	uint32_t flags = mapping->mapping.flags;

	if (flags & MAPPING_MEASURED && !(flags & MAPPING_HUGETLB) && !mapping->mapping.huge_bytes)
		return true;
	return !mapping->code.count && mapping->samples &&
	       100 * cost_on_any_page(&mapping->unsized) <=
		       UNSIZED_PERCENT * cost_on_any_page(&mapping->costs);
}

bool heat_is_notable(const struct process_heat *process, const struct mapping_heat *mapping)
{
	uint64_t large_bytes = NOTABLE_REGIONS * process->run->pmd_page_bytes;
	struct heat_cell whole = heat_of_range(mapping, 0, UINT64_MAX);

	if (mapping->mapping.end - mapping->mapping.start < large_bytes)
		return false;
	return mapping->mapping.huge_bytes >= large_bytes ||
	       mapping->mapping.resident_bytes >=
		       MAX(large_bytes, process->process->resident_bytes / 10) ||
	       whole.samples * 100 >= heat_all_samples(process, mapping) * NOTABLE_PERCENT;
}
