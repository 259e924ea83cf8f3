// How a step or a drift is shown, in every view that has one.
import { address, amount, caseRow, day, element, faint, percent, projectLink } from "./parts.js";

const RESET_MILLISECONDS = 2000;

export function commitLink(site, commit) {
  return projectLink(site, `commit/${commit.hash}`, commit.tags[0] ?? commit.hash.slice(0, 8));
}

export function title({ kind, commits, commit }) {
  const span = `${kind === "drift" ? "A drift over" : "Within"} ${commits} commits, up to: `;
  return `${commits > 1 ? span : ""}${commit.subject}`;
}

export function facts(site, entry, ...more) {
  const { commit, since, commits } = entry;
  const line = site.lines[entry.line].name;
  const pair = { line, base: since.hash.slice(0, 12), head: commit.hash.slice(0, 12) };
  return [
    faint(
      `${day(commit.date)} · `,
      commits > 1 ? [commitLink(site, since), ".."] : [],
      commitLink(site, commit),
      commit.pull ? [" · ", projectLink(site, `pull/${commit.pull}`, `#${commit.pull}`)] : [],
      " · ",
      element("a", { href: address("compare", pair) }, "all cases"),
      ` · ${[...more, line].join(" · ")}`,
    ),
    entry.tensordict && faint(`tensordict moved too, ${entry.tensordict.join(" → ")}, and may be the cause.`),
  ];
}

export function shiftRow(line, shift, commit) {
  const values = `${amount(shift.before, shift.unit)} → ${amount(shift.after, shift.unit)}`;
  return caseRow(line, shift.name, {
    ...shift,
    at: commit.hash,
    size: shift.ratio ? percent(shift.ratio) : shift.worse ? "up" : "down",
    tone: !shift.worse ? "better" : shift.state === "open" ? "worse" : "quiet",
    detail: [values, shift.remark].filter(Boolean).join(" · "),
  });
}

export function shiftCard(site, shift, heading = "h2") {
  return element(
    "article",
    {},
    element(heading, {}, title(shift)),
    facts(site, shift),
    shiftRow(site.lines[shift.line], shift, shift.commit),
    command(shift.find),
  );
}

export function command(text) {
  const code = element("code", {}, text);
  const button = element("button", { ariaLive: "polite" }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code); // a page without HTTPS has no clipboard
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), RESET_MILLISECONDS);
  };
  return element("div", { className: "command" }, code, button);
}
