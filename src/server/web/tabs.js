// The tabs. Each is a session on the server, which also knows which are open, so that all windows agree.

import { UNREACHABLE, ask, hasStatus } from "./api.js";
import { Conversation } from "./conversation.js";
import { button, closeButton, find, make, pause, recall, remember, report } from "./dom.js";

const MAX_SESSION_CHARACTERS = 64;
/** A standing stream would take one of the six connections that a browser has for all its windows. */
const POLL_MILLISECONDS = 1000;

/**
 * @typedef {{session: string, title: string, opened: number, used: number, last: number}} Tally
 * @typedef {Tally & {mode: string, status: string}} Listing
 * @typedef {{run: string, running: string | null, conversations: Listing[]}} Overview
 * @typedef {{conversation: Conversation, title: string, label: HTMLButtonElement, element: HTMLElement}} Tab
 */

export class Tabs {
  /** @type {Tab[]} */
  #tabs = [];
  #list = find("tabs", HTMLElement);
  #storageName;
  /** One request at a time, so that an older overview never follows a newer one. */
  #requests = Promise.resolve();
  /** @type {Overview} */
  overview = { run: "", running: null, conversations: [] };
  /** Called when a conversation's state changes, and told whether another became the current one. */
  onChange = (/** @type {boolean} */ _switched) => {};
  /** Called with a message that its task ended too soon to read. */
  onUnsent = (/** @type {string} */ _session, /** @type {string} */ _text) => {};
  /** Called with the id of a task whose changes the user wants to see. */
  onReview = (/** @type {string} */ _task) => {};

  /** @param {string} folder Projects that take turns on one port each keep their own current tab. */
  constructor(folder) {
    this.#storageName = `tabs ${folder}`;
    this.current = this.#add("").conversation;
    this.#list.addEventListener("keydown", (event) => {
      const offset = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      const index = this.#tabs.findIndex((tab) => tab.conversation === this.current);
      const next = offset && this.#tabs.at((index + offset) % this.#tabs.length);
      if (!next) return;
      this.#select(next.conversation);
      next.label.focus();
    });
  }

  async start() {
    const stored = recall(this.#storageName);
    await this.update();
    this.#select(this.#find(stored?.current)?.conversation ?? this.current);
    this.#keepUp();
  }

  get isAnyWaiting() {
    return this.#tabs.some((tab) => tab.conversation.approval);
  }

  /** @param {string} name A name that was used before reopens that conversation. */
  async openNamed(name = "") {
    /** @type {Overview} */
    const { conversations } = name ? await ask("GET", "conversations") : this.overview;
    const session = name === "main" ? "" : sessionName(name);
    const known = conversations.find((listing) => listing.session === session || (name && listing.title === name));
    await this.open(known?.session ?? session, known || !name ? {} : { title: name });
  }

  /**
   * @param {string} session
   * @param {Record<string, string>} changes
   */
  async open(session, changes = {}) {
    await this.change(session, { open: "true", ...changes });
    this.#select(this.#find(session)?.conversation ?? this.current);
  }

  /**
   * @param {string} session
   * @param {Record<string, string>} changes A `title`, or whether it is `open`.
   */
  change(session, changes) {
    return this.#fetch("POST", { session, ...changes });
  }

  update() {
    return this.#fetch("GET", { open: "true" });
  }

  /**
   * @param {"GET" | "POST"} method
   * @param {Record<string, string>} query
   */
  #fetch(method, query) {
    const done = this.#requests.then(async () => this.#show(await ask(method, "conversations", query)));
    this.#requests = done.catch(() => {});
    return done;
  }

  async #keepUp() {
    for (let wasAway = false; ; ) {
      await pause(POLL_MILLISECONDS);
      try {
        await this.update();
        if (wasAway) report();
        wasAway = false;
      } catch (problem) {
        wasAway = hasStatus(problem, UNREACHABLE);
        report(problem);
      }
    }
  }

  /** @param {Overview} overview */
  #show(overview) {
    const hasRestarted = overview.run !== this.overview.run;
    this.overview = overview;
    const [main, ...named] = overview.conversations;
    const listed = [...(main ? [main] : []), ...named.sort((left, right) => left.opened - right.opened)];
    const isListed = (/** @type {Tab} */ tab) => listed.some(({ session }) => session === tab.conversation.session);
    for (const tab of this.#tabs.filter((tab) => !isListed(tab))) this.#remove(tab);
    for (const { session, title, last } of listed) {
      const tab = this.#find(session) ?? this.#add(session);
      tab.title = title || (session ? "new" : "main");
      tab.conversation.catchUp(last, hasRestarted);
    }
    this.#refresh(false);
  }

  /** @param {string | undefined} session */
  #find(session) {
    return this.#tabs.find((tab) => tab.conversation.session === session);
  }

  /** @param {string} session */
  #add(session) {
    const onUnsent = (/** @type {string} */ text) => this.onUnsent(session, text);
    const conversation = new Conversation(session, () => this.#refresh(false), onUnsent, (task) => this.onReview(task));
    const label = button("", () => this.#select(conversation));
    label.role = "tab";
    const tab = { conversation, title: "", label, element: make("div", "tab", label) };
    tab.element.role = "presentation";
    if (session) {
      const close = () => conversation.stop().then(() => this.change(session, { open: "false" })).catch(report);
      label.title = `Session ${session}`;
      tab.element.append(closeButton("Close this tab", close));
    }
    this.#tabs.push(tab);
    this.#list.append(tab.element);
    find("main", HTMLElement).append(conversation.element);
    return tab;
  }

  /** @param {Tab} tab */
  #remove(tab) {
    const before = this.#tabs[this.#tabs.indexOf(tab) - 1];
    this.#tabs = this.#tabs.filter((other) => other !== tab);
    tab.element.remove();
    tab.conversation.element.remove();
    if (tab.conversation === this.current && before) this.#select(before.conversation);
  }

  /** @param {Conversation} conversation */
  #select(conversation) {
    this.current = conversation;
    remember(this.#storageName, { current: conversation.session });
    this.#refresh(true);
    this.#find(conversation.session)?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** @param {boolean} switched */
  #refresh(switched) {
    for (const { conversation, title, label, element } of this.#tabs) {
      const isCurrent = conversation === this.current;
      if (label.textContent !== title) label.textContent = title;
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
