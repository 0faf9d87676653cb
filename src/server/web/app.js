// Puts the page together: tabs, composer, dictation, panels, keys, theme and scrolling.

import { BUSY, ask, hasStatus } from "./api.js";
import { runCommand } from "./commands.js";
import { Composer } from "./composer.js";
import { Dictation } from "./dictation.js";
import { find, make, recall, remember, report } from "./dom.js";
import { showChanges, showConversations } from "./panels.js";
import { Tabs } from "./tabs.js";

/** A reader who is this near the end is following it. */
const FOLLOW_PIXELS = 40;

const MODES = new Map([
  ["yes", "never asks"],
  ["dry-run", "dry run"],
  ["read-only", "read only"],
]);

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
 * @param {File[]} images
 */
async function submit(tabs, prompt, images) {
  await tabs.current.send(prompt, images).catch((problem) => {
    throw hasStatus(problem, BUSY) ? new Error("A task is running in another tab, and one runs at a time.") : problem;
  });
  tabs.update().catch(report);
}

async function start() {
  setUpTheme();
  /** @type {{folder: string, modes: string[]}} */
  const { folder, modes } = await ask("GET", "health");
  find("folder", HTMLElement).textContent = folder;
  find("modes", HTMLElement).append(...modes.map((mode) => make("span", "", MODES.get(mode) ?? mode)));

  const jumpToEnd = followTheEnd();
  const tabs = new Tabs(folder);
  const composer = new Composer(
    folder,
    async (text) => (await runCommand(tabs, text)) && (jumpToEnd(), true),
    (prompt, images) => submit(tabs, prompt, images).then(jumpToEnd),
  );
  new Dictation(folder, composer);

  const [send, stop, mode] = [find("send", HTMLElement), find("stop", HTMLElement), find("mode", HTMLSelectElement)];
  // Under --yes nothing asks, whatever the mode.
  if (modes.includes("yes")) find("ask-mode", HTMLElement).textContent = "Approve all";
  let wasRunning = false;
  tabs.onUnsent = (session, text) => composer.insert(text, session);
  tabs.onReview = (task) => showChanges(tabs, task).catch(report);
  tabs.onChange = (switched) => {
    const { isRunning, isAnswered, session } = tabs.current;
    const listing = tabs.overview.conversations.find((listed) => listed.session === session);
    stop.hidden = !isRunning;
    send.title = isRunning ? "Send for the task's next step (Enter)" : "Send (Enter)";
    mode.disabled = isRunning || ![null, session].includes(tabs.overview.running);
    if (listing && mode.dataset.shown !== listing.mode) mode.value = mode.dataset.shown = listing.mode;
    find("accept", HTMLElement).hidden = isRunning || !isAnswered || listing?.mode !== "plan";
    find("usage", HTMLElement).textContent = listing?.status ?? "";
    document.title = `${tabs.isAnyWaiting ? "Approval needed · " : ""}${folder.split(/[\\/]/).at(-1)} · rsagent`;
    if (switched) {
      report();
      composer.switchTo(session);
      jumpToEnd();
    }
    // The button that had the keyboard may just have gone.
    const hasLostFocus = document.activeElement === document.body && getSelection()?.isCollapsed;
    if (switched || (hasLostFocus && (isRunning || wasRunning))) composer.focus();
    wasRunning = isRunning;
  };
  await tabs.start();

  const onClick = (/** @type {string} */ id, /** @type {() => Promise<unknown>} */ action) =>
    find(id, HTMLElement).addEventListener("click", () => action().catch(report));
  onClick("new-tab", () => tabs.openNamed());
  onClick("show-conversations", () => showConversations(tabs));
  onClick("show-changes", () => showChanges(tabs));
  mode.addEventListener("change", () => {
    delete mode.dataset.shown;
    runCommand(tabs, `/mode ${mode.value}`).catch(report);
  });
  onClick("accept", () => runCommand(tabs, "/accept"));
  // The second click of a double one would land on whatever the first has put there, such as Redo.
  const dropRepeat = (/** @type {MouseEvent} */ event) => {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopPropagation();
  };
  find("panel", HTMLElement).addEventListener("click", dropRepeat, { capture: true });
  // The browser gives the keyboard back to what opened the panel, unless that has been drawn anew.
  find("panel", HTMLElement).addEventListener("close", () => {
    if (document.activeElement === document.body || document.activeElement?.closest("dialog")) composer.focus();
  });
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
