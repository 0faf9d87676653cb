// Puts the page together: tabs, composer, dictation, commands, keys, theme and scrolling.

import { BUSY, hasStatus, request } from "./api.js";
import { Composer } from "./composer.js";
import { Dictation } from "./dictation.js";
import { find, make, recall, remember, report } from "./dom.js";
import { Tabs } from "./tabs.js";

/** A reader who is this near the end is following it. */
const FOLLOW_PIXELS = 40;

const MODES = new Map([
  ["yes", "never asks"],
  ["dry-run", "dry run"],
  ["read-only", "read only"],
]);

const HELP = `| Type or press | To |
|---|---|
| \`/new [name]\` | open a separate conversation, or reopen a named one |
| \`/clear\` | empty the screen; the agent still remembers |
| \`@path\` | attach a file of the project |
| \`Enter\`, \`Shift+Enter\` | send, start a new line |
| \`↑\`, \`↓\` | recall what you sent |
| \`Alt+Y\`, \`Alt+N\` | approve, decline |
| \`Esc\` | stop the task |`;

function setUpTheme() {
  const root = document.documentElement;
  root.dataset.theme = recall("theme") ?? "";
  find("theme", HTMLElement).addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    // Coming back to the system's theme follows the system again.
    root.dataset.theme = next === system ? "" : next;
    remember("theme", root.dataset.theme);
  });
}

/** Keeps the newest text in view unless the reader has scrolled up. Returns a function that jumps to it. */
function followTheEnd() {
  const main = find("main", HTMLElement);
  let [isFollowing, lastTop] = [true, 0];
  const follow = () => {
    if (isFollowing) main.scrollTop = main.scrollHeight;
  };
  main.addEventListener("scroll", () => {
    const isAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < FOLLOW_PIXELS;
    isFollowing = isAtEnd || (isFollowing && main.scrollTop >= lastTop);
    lastTop = main.scrollTop;
  });
  new MutationObserver(follow).observe(main, { childList: true, subtree: true });
  new ResizeObserver(follow).observe(main);
  main.addEventListener("load", follow, { capture: true });
  return () => {
    isFollowing = true;
    follow();
  };
}

/**
 * @param {Tabs} tabs
 * @param {string} prompt
 * @param {File | null} image
 */
async function submit(tabs, prompt, image) {
  const [, command, argument] = /^\/(new|clear|help)(?: +(.*))?$/.exec(prompt) ?? [];
  if (command === "new") return tabs.open(argument);
  if (command === "clear") return tabs.current.clear();
  if (command === "help") return tabs.current.explain(HELP);
  if (tabs.current.isRunning) throw new Error("This task is still running. Wait for its end, or press Esc.");
  await tabs.current.send(prompt, image).catch((problem) => {
    throw hasStatus(problem, BUSY) ? new Error("A task is running in another tab, and one runs at a time.") : problem;
  });
}

async function start() {
  setUpTheme();
  /** @type {{folder: string, modes: string[]}} */
  const { folder, modes } = await (await request("GET", "health")).json();
  find("folder", HTMLElement).textContent = folder;
  find("modes", HTMLElement).append(...modes.map((mode) => make("span", "", MODES.get(mode) ?? mode)));

  const jumpToEnd = followTheEnd();
  const tabs = new Tabs(folder);
  const composer = new Composer((prompt, image) => submit(tabs, prompt, image).then(jumpToEnd));
  new Dictation(folder, composer);

  const [send, stop] = [find("send", HTMLElement), find("stop", HTMLElement)];
  let wasRunning = false;
  tabs.onChange = (switched) => {
    const { isRunning } = tabs.current;
    [send.hidden, stop.hidden] = [isRunning, !isRunning];
    document.title = `${tabs.isAnyWaiting ? "Approval needed · " : ""}${folder.split(/[\\/]/).at(-1)} · rsagent`;
    if (switched || (wasRunning && !isRunning)) report();
    if (switched) jumpToEnd();
    // The button that had the keyboard may just have gone.
    if (switched || document.activeElement === document.body) composer.focus();
    wasRunning = isRunning;
  };
  tabs.onChange(true);

  find("new-tab", HTMLElement).addEventListener("click", () => tabs.open());
  stop.addEventListener("click", () => tabs.current.stop());
  document.addEventListener("keydown", (event) => {
    if (event.isComposing || event.repeat || document.querySelector("dialog[open]")) return;
    const { approval } = tabs.current;
    if (event.key === "Escape") tabs.current.stop();
    if (!approval || !event.altKey || event.ctrlKey) return;
    // On a Mac, Alt changes the character but not the key's code.
    const letter = /^[a-z]$/i.test(event.key) ? event.key.toUpperCase() : event.code.replace("Key", "");
    const target = { Y: approval.approve, N: approval.decline }[letter];
    target?.click();
    if (target) event.preventDefault();
  });
}

start().catch(report);
