// The tabs. Each is a session on the server, with its own history and memory.

import { Conversation } from "./conversation.js";
import { button, closeButton, find, make, recall, remember } from "./dom.js";

const MAX_SESSION_CHARACTERS = 64;
const MAX_TITLE_CHARACTERS = 60;

/**
 * @typedef {object} Tab
 * @property {Conversation} conversation
 * @property {string} name The user's name for it, or an empty one.
 * @property {HTMLButtonElement} label
 * @property {HTMLElement} element
 */

export class Tabs {
  /** @type {Tab[]} */
  #tabs = [];
  #list = find("tabs", HTMLElement);
  #storageName;
  /** Called when a conversation's state changes, and told whether another became the current one. */
  onChange = (/** @type {boolean} */ _switched) => {};

  /** @param {string} folder Projects that take turns on one port each keep their own tabs. */
  constructor(folder) {
    this.#storageName = `tabs ${folder}`;
    const stored = recall(this.#storageName);
    this.current = this.#add("", "main").conversation;
    for (const { session, name } of stored?.tabs ?? []) this.#add(session, name);
    this.#select(this.#find(stored?.current)?.conversation ?? this.current);
    this.#list.addEventListener("keydown", (event) => {
      const offset = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      const index = this.#tabs.findIndex((tab) => tab.conversation === this.current);
      const next = offset && this.#tabs.at((index + offset) % this.#tabs.length);
      if (!next) return;
      this.#select(next.conversation);
      next.label.focus();
    });
  }

  get isAnyWaiting() {
    return this.#tabs.some((tab) => tab.conversation.approval);
  }

  /** @param {string} name A name that was used before reopens that conversation. */
  open(name = "") {
    const session = name === "main" ? "" : sessionName(name);
    this.#select((this.#find(session) ?? this.#add(session, name)).conversation);
  }

  /** @param {string | undefined} session */
  #find(session) {
    return this.#tabs.find((tab) => tab.conversation.session === session);
  }

  /**
   * @param {string} session
   * @param {string} name
   */
  #add(session, name) {
    const conversation = new Conversation(session, () => this.#refresh(false));
    const label = button("", () => this.#select(conversation));
    label.role = "tab";
    const tab = { conversation, name, label, element: make("div", "tab", label) };
    tab.element.role = "presentation";
    if (session) {
      label.title = `Session ${session}`;
      tab.element.append(closeButton("Close this tab", () => this.#close(tab)));
    }
    this.#tabs.push(tab);
    this.#list.append(tab.element);
    find("main", HTMLElement).append(conversation.element);
    conversation.load();
    return tab;
  }

  /** @param {Tab} tab */
  #close(tab) {
    tab.conversation.stop();
    const before = this.#tabs[this.#tabs.indexOf(tab) - 1];
    this.#tabs = this.#tabs.filter((other) => other !== tab);
    tab.element.remove();
    tab.conversation.element.remove();
    this.#select(tab.conversation === this.current && before ? before.conversation : this.current);
  }

  /** @param {Conversation} conversation */
  #select(conversation) {
    this.current = conversation;
    const tabs = this.#tabs.slice(1).map((tab) => ({ session: tab.conversation.session, name: tab.name }));
    remember(this.#storageName, { tabs, current: conversation.session });
    this.#refresh(true);
    this.#find(conversation.session)?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** @param {boolean} switched */
  #refresh(switched) {
    for (const { conversation, name, label, element } of this.#tabs) {
      const isCurrent = conversation === this.current;
      label.textContent = name || conversation.firstPrompt.slice(0, MAX_TITLE_CHARACTERS) || "new";
      label.ariaSelected = String(isCurrent);
      label.tabIndex = isCurrent ? 0 : -1;
      element.dataset.state = conversation.approval ? "waiting" : conversation.isRunning ? "running" : "idle";
      conversation.element.hidden = !isCurrent;
    }
    this.onChange(switched);
  }
}

/**
 * The server takes only ASCII names. Others get a hash, so that different names stay different.
 * @param {string} name
 */
function sessionName(name) {
  if (!name) return `chat-${Date.now().toString(36)}`;
  if (/^[\w-]+$/.test(name) && name.length <= MAX_SESSION_CHARACTERS) return name;
  const hash = [...name].reduce((sum, letter) => (Math.imul(sum, 31) + (letter.codePointAt(0) ?? 0)) >>> 0, 0);
  return `${name.replace(/[^\w-]+/g, "_").slice(0, MAX_SESSION_CHARACTERS / 2)}-${hash.toString(36)}`;
}
