
// Weight over time, where there are several snapshots.

const MOST_BARS = 96;

/**
 * Bars of equal length. A snapshot is spread over those that it covers, and each bar knows how long it
 * was sampled for, so that gaps do not read as idleness.
 */
function trendBars() {
  // Rows know only the step of time in which their snapshot began.
  const periods = data.trend.periods.map(([key, start, end, ms]) => ({ key, start, end, ms })).sort((a, b) => a.key - b.key);
  const gaps = periods.slice(1).map((period, index) => period.start - periods[index].start).sort((a, b) => a - b);
  const first = periods[0].start, span = periods.reduce((last, period) => Math.max(last, period.end), 0) - first;
  const barCount = Math.min(MOST_BARS, Math.ceil(span / (gaps[gaps.length >> 1] ?? span))), step = span / barCount;
  const bars = Array.from({ length: barCount }, (_, index) => ({ time: first + index * step, ns: 0, pages: [], types: [] }));
  const overlaps = new Map(periods.map(({ key, start, end }) => [key, bars
    .map(bar => [bar, (Math.min(end, bar.time + step) - Math.max(start, bar.time)) / (end - start)])
    .filter(([, part]) => part > 0)]));
  for (const period of periods)
    for (const [bar, part] of overlaps.get(period.key)) bar.ns += period.ms * 1e6 * part;
  for (const series of ["pages", "types"])
    for (const row of rowsOf(data.trend[series]))
      for (const [bar, part] of overlaps.get(Date.parse(row.time)) ?? []) bar[series].push({ ...row, weight: row.weight * part });
  return bars;
}

function trendSection() {
  const bars = trendBars();
  const names = groupBy(bars.flatMap(bar => bar.types), row => row.type).map(group => group.key);
  const views = {
    "By type": bar => [
      ...names.map((name, index) => ({ label: name, colour: `s${index}`, weight: sum(bar.types.filter(row => row.type === name)) })),
      { label: "other", colour: "none", weight: sum(bar.pages) - sum(bar.types) }],
    "By page size": bar => pageParts(bar.pages).map(part => part.label === "unknown" ? { ...part, label: "no page size", colour: "none" } : part),
  };
  const rate = (weight, bar) => bar.ns ? weight / bar.ns * (data.unit === "cpu-time" ? 1 : 1e9) : 0;
  const rateText = value => data.unit === "cpu-time" ? `${value.toFixed(2)} CPUs busy` : `${count(Math.round(value))} ${unitName} a second`;
  const peak = Math.max(...bars.map(bar => rate(sum(bar.pages), bar))) || 1;
  const choice = el("select", { id: "series", "aria-label": "Series", onchange: () => draw() }, Object.keys(views).map(name => el("option", name)));
  const body = el("div");

  function column(bar, parts) {
    const title = [`${moment(bar.time)}: ${bar.ns ? rateText(rate(sum(parts), bar)) : "no snapshot"}`,
      ...parts.filter(part => part.weight).map(part => `${percent(part.weight, sum(parts))} ${part.label}`)];
    return el("div", { title: title.join("\n") }, parts.map(part => el("span", {
      style: { height: `${100 * rate(part.weight, bar) / peak}%`, background: `var(--${part.colour})` },
    })));
  }

  function draw() {
    const partsOf = views[choice.value];
    body.replaceChildren(
      el("div.spread", soft(`Peak: ${rateText(peak)}${data.host ? "" : ", for each host"}`),
        legend(partsOf({ pages: bars.flatMap(bar => bar.pages), types: bars.flatMap(bar => bar.types) }))),
      el("div.chart", bars.map(bar => column(bar, partsOf(bar)))),
      el("div.spread", soft(moment(data.start)), soft(`${moment(data.end)} UTC`)));
  }

  draw();
  return section("trend", "Trend", el("div.controls", choice), body);
}
