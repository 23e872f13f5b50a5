// The page, from top to bottom.

const SECTION_LINKS = {
  services: "Services", trend: "Trend", "data-rows": "Data", advice: "Advice", heat: "Heat", pages: "Page sizes",
  flame: "Flame graph", code: "Code", sharing: "Sharing", notes: "Notes",
};
const chipBar = el("div.controls", { id: "chips" }), links = el("nav.legend"), content = el("div");

const focusable = name => [...document.querySelectorAll("[data-focus]")].find(node => node.dataset.focus === name);

function sections() {
  const trend = steps.length > 1 && data.samples && trendSection();
  if (!selection.samples)
    return [section("empty", "No samples", null, soft(data.samples ? "Nothing matches the filter in this period." : "The target was idle, or nothing matches --where.")), trend];
  return [keyFigures(), serviceSection(), trend, dataSection(), adviceSection(), heatSection(), pageSection(),
    selection.weight && flameSection(), codeSection(), sharingSection(), noteSection()];
}

/** What has the focus keeps it, and its place on the screen. */
function draw() {
  const old = document.activeElement, name = old?.dataset.focus, top = old?.getBoundingClientRect().top;
  const home = old?.closest("section")?.id;
  fill(chipBar, chips());
  fill(content, selectionSummary(), sections());
  fill(links, [...content.querySelectorAll("section")].map(({ id }) => SECTION_LINKS[id] && button("button.link", `link ${id}`, () => goTo(id), SECTION_LINKS[id])));
  const now = name && focusable(name);
  (now || focusable(home ?? null))?.focus({ preventScroll: true });
  if (now) scrollBy(0, now.getBoundingClientRect().top - top);
}

function followFragment() {
  readFragment();
  select();
  draw();
}

setTheme(matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
document.title = `Memory profile of ${data.host === null ? "several hosts" : data.host || "an unnamed host"}`;
document.body.append(el("main", pageHeading(), links, el("div", { id: "narrowing", role: "search" }, filterBox, chipBar), content,
  el("footer.soft", `Made by pgbpf ${data.version}`)));
addEventListener("hashchange", followFragment);
matchMedia("(max-width: 640px)").addEventListener("change", draw);
followFragment();
