import { amount, caseRow, chosenLine, element, faint, load } from "./parts.js";

const ORDER = ["failed", "stale", "skipped", "ok", "not measured"];

export async function cases(site, state) {
  const { index, line, control } = chosenLine(site, state);
  const statuses = await load(`cases-${index}`);
  const rows = Object.entries(statuses)
    .sort(([, one], [, other]) => ORDER.indexOf(one.state) - ORDER.indexOf(other.state))
    .map(([name, status]) => {
      const { ids, unit } = site.cases[name];
      const value = status.value != null && amount(status.value, unit);
      const fine = status.state === "ok";
      const last = !fine && status.commit && `at ${status.commit.slice(0, 8)}${value ? `: ${value}` : ""}`;
      const size = fine ? value : status.state.replace("failed", "failing");
      const node = caseRow(site, line, name, {
        size,
        tone: status.state.replace("not measured", "quiet"),
        detail: [status.reason, last, ...ids].filter(Boolean).join(" · "),
        chart: fine && status.chart,
      });
      return { node, text: [name, ...ids, size].join(" ").toLowerCase() };
    });
  const tally = faint();
  const search = element("input", { type: "search", value: state.get("q") ?? "", oninput: filter });
  function filter() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = rows.filter((row) => words.every((word) => row.text.includes(word)));
    list.replaceChildren(...found.map((row) => row.node));
    tally.textContent = `${found.length} of ${rows.length} cases`;
    search.value ? state.set("q", search.value) : state.delete("q");
    history.replaceState(null, "", `#cases?${state}`);
  }
  const list = element("div", {});
  filter();
  const label = element("label", {}, "Name, upstream id or state", search);
  return [element("div", { className: "controls" }, control, label), tally, list];
}
