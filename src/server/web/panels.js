// The two panels: all conversations, and what tasks have changed.

import { BUSY, NOT_DONE, ask, hasStatus } from "./api.js";
import { button, find, make, report } from "./dom.js";
import { highlightDiff } from "./highlight.js";

/**
 * @typedef {import("./tabs.js").Tabs} Tabs
 * @typedef {{path: string, action: string, from: string | null}} ChangedFile
 * @typedef {{id: string, title: string, undone: boolean, count: number, files: ChangedFile[]}} Task
 */

const panel = () => find("panel", HTMLDialogElement);

/**
 * @param {string} title
 * @param {(Node | string)[]} content
 */
function show(title, content) {
  find("panel-title", HTMLElement).textContent = title;
  find("panel-content", HTMLElement).replaceChildren(...content);
  if (!panel().open) panel().showModal();
  report();
}

/** @param {unknown} problem */
export function explainBusy(problem) {
  const advice = new Error("A task is running. Wait for its end, or stop it.");
  return Promise.reject(hasStatus(problem, BUSY) ? advice : problem);
}

/**
 * @param {string} title
 * @param {number} used Seconds since 1970.
 * @param {() => Promise<unknown>} open
 */
function row(title, used, open) {
  const when = used > 1 ? new Date(used * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "";
  const opener = button("", () => open().then(() => panel().close(), report), "opener");
  opener.append(make("span", "", title), make("small", "", when));
  return make("li", "", opener);
}

/** @param {Tabs} tabs */
export async function showConversations(tabs) {
  /** @type {import("./tabs.js").Overview} */
  const { conversations } = await ask("GET", "conversations");
  const rows = conversations.sort((left, right) => right.used - left.used).map(({ session, title, used }) => {
    const shown = title || (session ? "new" : "main");
    const element = row(shown, used, () => tabs.open(session));
    const rename = button("Rename", () => {
      const input = Object.assign(make("input"), { value: shown, required: true, ariaLabel: "New title" });
      const form = make("form", "", input, make("button", "primary", "Save"));
      form.addEventListener("submit", (event) => {
        event.preventDefault();
        tabs.change(session, { title: input.value }).then(() => showConversations(tabs)).catch(report);
      });
      element.replaceChildren(form);
      input.select();
    });
    rename.ariaLabel = `Rename ${shown}`;
    element.append(rename);
    return element;
  });
  // The agent cannot list these while it works.
  /** @type {{id: string, title: string, used: number, current: boolean}[]} */
  const stored = await ask("GET", "stored").catch(() => []);
  const earlier = stored
    .filter(({ current }) => !current)
    .map(({ id, title, used }) => row(title, used, () => resume(tabs, id)));
  const heading = earlier.length > 0 ? [make("h3", "", "Earlier in the terminal. These open in main.")] : [];
  show("Conversations", [make("ul", "rows", ...rows), ...heading, make("ul", "rows", ...earlier)]);
}

/**
 * @param {Tabs} tabs
 * @param {string} id
 */
export async function resume(tabs, id) {
  await ask("POST", "resume", { id }).catch(explainBusy);
  await tabs.open("");
}

/**
 * Shows a conflict with a button in place of the terminal's `--force`. Throws any other problem again.
 * @param {unknown} problem
 * @param {() => Promise<unknown>} force
 */
export function offerForce(problem, force) {
  const advice = /Add --force to go ahead\. ?/;
  if (!(problem instanceof Error && hasStatus(problem, NOT_DONE) && advice.test(problem.message))) throw problem;
  const anyway = button("Go ahead anyway", () => (report(), force().catch(report)), "forced");
  report(problem.message.replace(advice, ""), anyway);
  anyway.focus();
}

/**
 * @param {Tabs} tabs
 * @param {string} [chosen] The id of the task to open, in place of the newest.
 * @param {string} note What was just done.
 */
export async function showChanges(tabs, chosen, note = "") {
  /** @type {Task[]} */
  const tasks = await ask("GET", "tasks").catch(explainBusy);
  const wanted = chosen ?? tasks[0]?.id;
  if (!tasks.some(({ id }) => id === wanted)) {
    note = chosen ? "That task is too old to be listed here." : "No task has changed a file yet.";
  }
  show("Changes", [make("p", "note notice", note), ...tasks.map((task) => taskCard(tabs, task, task.id === wanted))]);
  // On the heading, so that the second Enter of two cannot press Redo.
  /** @type {HTMLElement | null} */
  const heading = panel().querySelector("details[open] > summary");
  heading?.focus();
}

/**
 * @param {Tabs} tabs
 * @param {Task} task
 * @param {boolean} isOpen
 */
function taskCard(tabs, { id, title, undone, count, files }, isOpen) {
  const verdict = `${count} ${count === 1 ? "file" : "files"}${undone ? ", undone" : ""}`;
  const summary = make("summary", "", make("span", "hint", title), make("span", "verdict", verdict));
  const rows = files.flatMap(({ path, action, from }) => [
    make("dt", "", action),
    make("dd", "", from ? `${from} → ${path}` : path),
  ]);
  const cross = async (/** @type {boolean} */ isForced) => {
    const query = { session: tabs.current.session, task: id, force: String(isForced) };
    const done = await ask("POST", undone ? "redo" : "undo", query).catch(explainBusy);
    await Promise.all([tabs.update(), showChanges(tabs, id, done.report)]);
  };
  const act = () => cross(false).catch((problem) => offerForce(problem, () => cross(true)));
  const action = button(undone ? "Redo" : "Undo", () => act().catch(report));
  const body = [make("div", "actions", action), make("dl", "", ...rows)];
  const card = make("details", undone ? "step declined" : "step", summary, ...body);
  const addDiff = async () => {
    const { diff } = await ask("GET", "diff", { task: id });
    card.append(make("pre", "changes", highlightDiff(diff)));
  };
  card.addEventListener("toggle", () => addDiff().catch(report), { once: true });
  card.open = isOpen;
  return card;
}
