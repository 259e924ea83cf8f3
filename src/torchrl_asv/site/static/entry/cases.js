// Every case, by area.
import { amount, caseRow, chooser, chosenLine, controls, element, listing, load, matcher, namesOf, remember, searchBox } from "./parts.js";

const ORDER = ["failed", "stale", "skipped", "ok", "not measured"];

// Its module: all of its name before the class, or before the function.
const areaOf = (name) => name.split("(")[0].replace(/(\.[A-Z]\w*)?\.\w+$/, "");

export async function cases(site, state) {
  const { index, line, control, warning } = chosenLine(site, state);
  const [known, statuses] = await Promise.all([load("cases"), load(`cases-${index}`)]);
  const all = Object.entries(statuses).sort(([, a], [, b]) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state));
  const label = (status) => status.state.replace("failed", "failing");
  const row = ([name, status]) => {
    const { ids, unit } = known[name];
    const value = status.value != null && amount(status.value, unit);
    const fine = status.state === "ok";
    const last = status.commit && `at ${status.commit.slice(0, 8)}${value && !fine ? `: ${value}` : ""}`;
    return caseRow(line, name, {
      size: fine ? value : label(status),
      tone: status.state.replace("not measured", "quiet"),
      detail: [status.reason, last, ...ids].filter(Boolean).join(" · "),
      chart: fine && status.chart,
    });
  };
  const [tally, list] = [element("p", { className: "faint", role: "status" }), element("div", {})];
  function filter() {
    const [matches, area] = [matcher(state), state.get("area")];
    const found = all
      .filter(([name]) => !area || areaOf(name) === area)
      .filter(([name, status]) => matches(namesOf(name, known[name]), status.state, label(status), status.reason));
    list.replaceChildren(...listing(state, found, row, 100));
    tally.textContent = `${found.length} of ${all.length} cases`;
  }
  filter();
  const sizes = new Map();
  for (const area of Object.keys(known).map(areaOf).sort()) sizes.set(area, (sizes.get(area) ?? 0) + 1);
  const areas = [["", "All"], ...[...sizes].map(([area, size]) => [area, `${area} (${size})`])];
  const choose = (area) => {
    remember(state, "area", area);
    filter();
  };
  const search = searchBox("Name, upstream id or file, state or error", state, filter);
  return [controls(control, chooser("Area", areas, state.get("area") ?? "", choose), search), warning, tally, list];
}
