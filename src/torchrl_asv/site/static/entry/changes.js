// Every step and drift, for better or worse, by commit.
import { address, caseNames, controls, day, element, faint, load, matcher, region, remember, searchBox } from "./parts.js";
import { command, commitLink, facts, shiftRow, title } from "./shift.js";

const UNFOLDED = 4;

export async function changes(site, state) {
  if (!site.pages) return [element("p", {}, "No change stands out from the noise in these results.")];
  const shown = (entry) => (entry.cases ? step : environment)(site, entry);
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
    const [matches, namesOf] = [matcher(state), await caseNames(state)];
    const found = pages.flat().map((entry) => narrowed(entry, matches, namesOf)).filter(Boolean);
    const quiet = site.tagged.filter((commit) => matches(commit.tags) && !found.some((e) => e.commit.hash === commit.hash));
    const none = !found.length && !quiet.length && element("p", { role: "status" }, "No change matches.");
    return [none, found.map(shown), quiet.map((commit) => unchanged(site, commit))];
  });
  await results.refresh();
  return [controls(searchBox("Case, area, commit or tag", state, results.refresh)), results.node];
}

function narrowed(entry, matches, namesOf) {
  const about = [entry.commit.subject, entry.commit.hash, entry.commit.tags];
  if (!entry.cases) return matches(about, entry.versions.flat()) && entry;
  const cases = entry.cases.filter((change) => matches(about, namesOf(change.name)));
  return cases.length && { ...entry, cases, find: cases[0].find };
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
    element("p", {}, "New series start here. No change across this point is counted against TorchRL."),
  );
}

function step(site, entry) {
  const { cases } = entry;
  const row = (change) => shiftRow(site.lines[entry.line], change, entry.commit);
  const worse = cases.filter((change) => change.worse).length;
  const tally = [worse && `${worse} slower`, cases.length - worse && `${cases.length - worse} faster`];
  const folded = element("details", {}, element("summary", {}, `${cases.length - UNFOLDED} more`));
  folded.unfold = () => {
    if (!folded.querySelector(".row")) folded.append(...cases.slice(UNFOLDED).map(row));
    folded.open = true;
  };
  folded.addEventListener("toggle", folded.unfold, { once: true });
  return element(
    "article",
    {},
    element("h2", {}, title(entry)),
    facts(site, entry, tally.filter(Boolean).join(", ")),
    cases.slice(0, UNFOLDED).map(row),
    cases.length > UNFOLDED && folded,
    command(entry.find),
  );
}
