// The page's own slash commands. The agent runs the others.

import { ask, request } from "./api.js";
import { explainBusy, offerForce, resume, showChanges, showConversations } from "./panels.js";

/** @typedef {import("./tabs.js").Tabs} Tabs */

const KEYS = [
  ["`@path`", "attach a file of the project"],
  ["`Enter`, `Shift+Enter`", "send, also in mid-task; start a new line"],
  ["`↑`, `↓`", "recall what you sent"],
  ["`Alt+Y`, `Alt+N`", "approve, decline"],
  ["`Esc`", "stop the task"],
];

/** @type {[usage: string, about: string, run: (tabs: Tabs, argument: string) => unknown][]} */
const COMMANDS = [
  ["/new [name]", "open a separate conversation, or reopen a named one", (tabs, name) => tabs.openNamed(name)],
  ["/conversations", "list, reopen and rename them", showConversations],
  ["/resume [ID]", "go back to one of the terminal's", (tabs, id) => (id ? resume(tabs, id) : showConversations(tabs))],
  ["/rename TITLE", "rename this one", (tabs, title) => tabs.change(tabs.current.session, { title: needed(title) })],
  ["/changes", "review, undo and redo any task", (tabs) => showChanges(tabs)],
  ["/clear", "empty the screen; the agent still remembers", (tabs) => tabs.current.clear()],
  ["/help", "show this list", help],
];

/** @param {string} title */
function needed(title) {
  if (!title) throw new Error("Give the new title after /rename.");
  return title;
}

/** @param {Tabs} tabs */
async function help(tabs) {
  /** @type {{name: string, usage?: string, about: string}[]} */
  const others = await ask("GET", "commands", { all: "true" });
  const listed = others.filter(({ name }) => !findOwn(name)).map((it) => [`${it.name} ${it.usage ?? ""}`, it.about]);
  const rows = [...[...COMMANDS, ...listed].map(([usage, about]) => [`\`${usage.trim()}\``, about]), ...KEYS];
  const line = (/** @type {unknown[]} */ cells) => cells.map((cell) => String(cell).replaceAll("|", "\\|")).join(" | ");
  tabs.current.explain([["Type or press", "To"], ["---", "---"], ...rows].map((row) => `| ${line(row)} |`).join("\n"));
}

/** @param {string} name */
function findOwn(name) {
  return COMMANDS.find(([usage]) => usage.split(" ")[0] === name)?.[2];
}

/**
 * Runs the text if it is a command.
 * @param {Tabs} tabs
 * @param {string} text
 */
export async function runCommand(tabs, text) {
  const [, name, argument = ""] = /^(\/[a-z][\w:-]*)(?:\s+([^]*))?$/i.exec(text) ?? [];
  const [conversation, own] = [tabs.current, findOwn(name ?? "")];
  if (own) await own(tabs, argument);
  if (own || !name) return Boolean(own);
  const sent = request("POST", "command", { session: conversation.session }, text).catch(explainBusy);
  const refused = (/** @type {unknown} */ problem) => offerForce(problem, () => runCommand(tabs, `${text} --force`));
  const answer = await sent.then((response) => response.json(), refused).finally(() => tabs.update());
  // One of the user's own commands is a message, and takes the attachments along.
  if (answer?.send === text) return false;
  if (answer?.send) await conversation.send(answer.send, []);
  else if (answer && !answer.logged) conversation.showAnswer(answer);
  return true;
}
