// Every step, drift and failure, by commit.
import { address, controls, day, element, faint, load, matcher, region, remember, searchBox } from "./parts.js";
import { changeSearch } from "./search.js";
import { commitLink, groupCard } from "./shift.js";

export async function changes(site, state) {
  if (!site.pages) return [element("p", {}, "No change stands out from the noise in these results.")];
  const shown = (entry) => (entry.cases ? groupCard : environment)(site, entry);
  const page = (number) =>
    region(async () => {
      const entries = (await load(`changes-${number}`)).map(shown);
      if (number + 1 >= site.pages) return entries;
      const next = page(number + 1);
      const older = element("button", {}, "Older changes");
      older.onclick = async () => {
        remember(state, "pages", number + 2);
        older.replaceWith(next.node);
        await next.refresh();
        next.node.querySelector("a, button")?.focus();
      };
      if (Number(state.get("pages")) <= number + 1) return [entries, older];
      await next.refresh();
      return [entries, next.node];
    });
  const results = region(async () => {
    if (!state.get("q")?.trim()) {
      const first = page(0);
      await first.refresh();
      return first.node;
    }
    const pages = await Promise.all([...Array(site.pages).keys()].map((number) => load(`changes-${number}`)));
    const [matches, { narrowed }] = [matcher(state), await changeSearch(site, state)];
    const border = ({ commit, kind, versions }) => matches(commit.subject, commit.hash, commit.tags, kind, versions);
    const found = pages.flat().map((entry) => (entry.cases ? narrowed(entry) : border(entry) && entry)).filter(Boolean);
    const quiet = site.tagged.filter((commit) => matches(commit.tags) && !found.some((e) => e.commit.hash === commit.hash));
    const none = !found.length && !quiet.length && element("p", { role: "status" }, "No change matches.");
    return [none, found.map(shown), quiet.map((commit) => unchanged(site, commit))];
  });
  await results.refresh();
  return [controls(searchBox("Case, area, commit, tag or kind of change", state, results.refresh)), results.node];
}

// A tagged commit at which no step or drift ends.
function unchanged(site, commit) {
  const pair = commit.line !== null && { line: site.lines[commit.line].name, head: commit.tags[0] };
  return element(
    "article",
    {},
    element("h2", {}, commit.subject),
    faint(`${day(commit.date)} · `, commitLink(site, commit)),
    pair
      ? element("p", {}, "No step or drift ends here. ", element("a", { href: address("compare", pair) }, "Compare it"), ".")
      : element("p", {}, "It has not been measured."),
  );
}

function environment(site, entry) {
  const moves = entry.versions.map(([name, from, to]) => `${name} ${from ?? "none"} → ${to ?? "none"}`);
  return element(
    "article",
    { className: "environment" },
    element("h2", {}, `The environment changed: ${moves.join(", ")}`),
    faint(`${day(entry.commit.date)} · `, commitLink(site, entry.commit), ` · ${site.lines[entry.line].name}`),
    element("p", {}, "The history goes on, and no change at this border is counted as TorchRL's."),
  );
}
