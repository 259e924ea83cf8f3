import { amount, caseRow, day, element, faint, lineName, load, percent, projectLink } from "./parts.js";

const UNFOLDED = 4;

export async function changes(site) {
  if (!site.pages) return [element("p", {}, "No change stands out from the noise in these results.")];
  const list = element("div", {});
  let page = 0;
  const older = element("button", { onclick: showNext }, "Older changes");
  async function showNext() {
    older.disabled = true;
    try {
      const entries = await load(`changes-${page}`);
      list.append(...entries.map((entry) => (entry.kind === "step" ? step : environment)(site, entry)));
      older.hidden = ++page >= site.pages;
    } finally {
      older.disabled = false;
    }
  }
  await showNext();
  return [list, older];
}

function commitLink(site, commit) {
  return projectLink(site, `commit/${commit.hash}`, commit.tags[0] ?? commit.hash.slice(0, 8));
}

function environment(site, entry) {
  const moves = entry.versions.map(([name, from, to]) => `${name} ${from ?? "none"} → ${to ?? "none"}`);
  return element(
    "article",
    { className: "environment" },
    element("h2", {}, `The environment changed: ${moves.join(", ")}`),
    faint(`${day(entry.commit.date)} · `, commitLink(site, entry.commit), ` · ${lineName(site.lines[entry.line])}`),
    element("p", {}, "New series start here. No change across this point is counted against TorchRL."),
  );
}

function step(site, entry) {
  const { commit, cases, commits } = entry;
  const line = site.lines[entry.line];
  const row = (change) => {
    const { unit } = site.cases[change.name];
    return caseRow(site, line, change.name, {
      ...change,
      size: change.ratio ? percent(change.ratio) : change.worse ? "up" : "down",
      tone: change.worse ? "worse" : "better",
      detail: `${amount(change.before, unit)} → ${amount(change.after, unit)}`,
    });
  };
  const worse = cases.filter((change) => change.worse).length;
  const tally = [worse && `${worse} slower`, cases.length - worse && `${cases.length - worse} faster`];
  const folded = element("details", {}, element("summary", {}, `${cases.length - UNFOLDED} more`));
  folded.addEventListener("toggle", () => folded.append(...cases.slice(UNFOLDED).map(row)), { once: true });
  return element(
    "article",
    {},
    element("h2", {}, commits > 1 ? `Within ${commits} commits, up to: ${commit.subject}` : commit.subject),
    faint(
      `${day(commit.date)} · `,
      commits > 1 ? [commitLink(site, entry.after), ".."] : [],
      commitLink(site, commit),
      commit.pull ? [" · ", projectLink(site, `pull/${commit.pull}`, `#${commit.pull}`)] : [],
      ` · ${tally.filter(Boolean).join(", ")} · ${lineName(line)}`,
    ),
    entry.tensordict && faint(`tensordict moved too, ${entry.tensordict.join(" → ")}, and may be the cause.`),
    cases.slice(0, UNFOLDED).map(row),
    cases.length > UNFOLDED && folded,
    entry.find && command(entry.find),
  );
}

function command(text) {
  const code = element("code", {}, text);
  const button = element("button", {}, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code); // a page without HTTPS has no clipboard
      button.textContent = "Selected";
    }
  };
  return element("div", { className: "command" }, code, button);
}
