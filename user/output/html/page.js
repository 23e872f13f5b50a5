
// The page, from top to bottom.

setTheme(matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
document.title = `Memory profile of ${data.host === null ? "several hosts" : data.host || "an unnamed host"}`;
document.body.append(el("main",
  pageHeading(),
  gapSection(),
  data.samples
    ? [keyFigures(), adviceSection(), pageSection(), data.snapshots > 1 && trendSection(), typeSection(), heatSection(), sharingSection()]
    : section("empty", "No samples", null, soft("The target was idle, or nothing matches the filter.")),
  el("footer.soft", `Made by pgbpf ${data.version}`)));
