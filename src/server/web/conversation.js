// One conversation: its requests to the server, and its frames as they are shown.

import { BUSY, frames, hasStatus, request } from "./api.js";
import { Approval } from "./approval.js";
import { announce, make, pause, report } from "./dom.js";
import { markdown } from "./markdown.js";

/** @typedef {import("./api.js").Frame} Frame */

const RECONNECT_MILLISECONDS = 2000;
const MAX_HINT_CHARACTERS = 200;

export class Conversation {
  element = make("section", "conversation");
  isRunning = false;
  firstPrompt = "";
  /** @type {Approval | null} */
  approval = null;

  #log = make("div", "log");
  #status = make("p", "status");
  #step = "";
  #isReplaying = false;
  /** @type {PromiseWithResolvers<void>} A task sent before the first replay would be shown twice. */
  #loaded = Promise.withResolvers();
  /** @type {File | null} The image of the prompt that was just sent. */
  #image = null;
  /** @type {{body: HTMLElement, text: string, isDue: boolean} | null} The reply that is streaming. */
  #draft = null;
  /** @type {{element: HTMLElement, text: string} | null} The step's reply, once it is whole. */
  #reply = null;
  /** @type {HTMLElement | null} */
  #reasoning = null;
  /** @type {{element: HTMLElement, verdict: HTMLElement} | null} The call that has no result yet. */
  #call = null;

  /**
   * @param {string} session
   * @param {() => void} onChange Called when a public field changes.
   */
  constructor(session, onChange) {
    this.session = session;
    this.onChange = onChange;
    this.element.role = "tabpanel";
    this.element.append(this.#log, this.#status);
    this.#setRunning(false);
  }

  /** Shows what the server has, and follows a running task. Keeps trying while the server is away. */
  async load() {
    for (let attempt = 0; ; attempt++) {
      try {
        const response = await request("GET", "events", { session: this.session });
        if (attempt > 0) report();
        this.#log.replaceChildren();
        this.#draft = this.#reply = this.#reasoning = this.#call = this.approval = null;
        this.#isReplaying = true;
        await this.#follow(response);
        if (!this.isRunning && !this.#isReplaying) return;
      } catch (problem) {
        report(problem);
      }
      await pause(RECONNECT_MILLISECONDS);
    }
  }

  /**
   * Resolves as soon as the server takes the task, and rejects if it does not.
   * @param {string} prompt
   * @param {File | null} image
   */
  async send(prompt, image) {
    await this.#loaded.promise;
    const form = new FormData();
    form.set("prompt", prompt);
    if (image) form.set("image", image);
    const response = await request("POST", "chat", { session: this.session, details: "true" }, form);
    this.#image = image;
    this.#setRunning(true);
    this.#follow(response).then(() => (this.isRunning ? this.load() : undefined));
  }

  async stop() {
    if (!this.isRunning) return;
    this.#status.textContent = "stopping";
    await request("POST", "cancel", { session: this.session }).catch((problem) => {
      if (!hasStatus(problem, BUSY)) report(problem);
    });
  }

  /** Empties the screen, but for a question that waits. The agent forgets nothing. */
  clear() {
    this.#log.replaceChildren(...(this.approval ? [this.approval.element] : []));
  }

  /** @param {string} text Markdown from the page itself. */
  explain(text) {
    this.#log.append(make("article", "reply", make("div", "markdown", markdown(text))));
  }

  /** @param {Response} response */
  async #follow(response) {
    for await (const frame of frames(response)) this.#show(frame);
  }

  /** @param {boolean} isRunning */
  #setRunning(isRunning) {
    this.isRunning = isRunning;
    this.#status.textContent = "working";
    this.#status.hidden = !isRunning || this.approval !== null;
    this.onChange();
  }

  /** @param {Frame} frame */
  #show(frame) {
    const { type, data } = frame;
    switch (type) {
      case "replayed":
        this.#isReplaying = false;
        this.#loaded.resolve();
        return this.#setRunning(data.running);
      case "prompt":
        return this.#showPrompt(data.text, data.images);
      case "step":
        this.#step = `${data.n}/${data.m}`;
        this.#draft = this.#reply = this.#reasoning = null;
        return;
      case "status":
        this.#status.textContent = data.label + (data.total ? ` ${Math.floor((100 * data.done) / data.total)}%` : "");
        return;
      case "reasoning":
        return this.#showReasoning(data);
      case "delta":
        return this.#showDelta(data);
      case "thought":
        return frame.notice ? this.#showNote("notice", data) : this.#showReply(data);
      case "model":
        return this.#reply?.element.append(make("p", "model", data));
      case "call":
        return this.#showCall(data.n, data.a);
      case "confirm":
        return this.#showQuestion(data);
      case "decided":
        return this.#showDecision(data.approved);
      case "result":
        return this.#showResult(data.r, data.e);
      case "warning":
      case "danger":
        return this.#showNote(type, data);
      case "error":
        this.#showNote(frame.cancelled ? "notice" : "error", frame.cancelled ? "Stopped." : data);
        return this.#end(data);
      case "done":
        if (frame.answer.trim() !== this.#reply?.text.trim()) this.#showReply(frame.answer);
        return this.#end(frame.answer);
    }
  }

  /** @param {string} outcome */
  #end(outcome) {
    this.#call?.element.classList.remove("running");
    this.#draft = this.#reply = this.#reasoning = this.#call = null;
    if (this.#isReplaying) return;
    announce(outcome);
    this.#setRunning(false);
  }

  /**
   * @param {string} text
   * @param {number} images
   */
  #showPrompt(text, images) {
    const element = make("article", "prompt", make("p", "", text));
    if (this.#image) {
      element.append(Object.assign(make("img"), { src: URL.createObjectURL(this.#image), alt: this.#image.name }));
    } else if (images > 0) {
      element.append(make("small", "", images === 1 ? "with an image" : `with ${images} images`));
    }
    this.#image = this.#reply = null;
    this.#log.append(element);
    this.firstPrompt ||= text;
    if (!this.#isReplaying) this.onChange();
  }

  /**
   * @param {string} kind
   * @param {string} text
   */
  #showNote(kind, text) {
    this.#log.append(make("p", `note ${kind}`, text));
  }

  /** @param {string} text */
  #showReasoning(text) {
    if (!this.#reasoning) {
      this.#reasoning = make("pre");
      this.#log.append(make("details", "step reasoning", make("summary", "", "Reasoning"), this.#reasoning));
    }
    this.#reasoning.append(text);
  }

  #startDraft() {
    const body = make("div", "markdown");
    this.#log.append(make("article", "reply", body));
    return { body, text: "", isDue: false };
  }

  /** @param {string} text */
  #showDelta(text) {
    const draft = (this.#draft ??= this.#startDraft());
    draft.text += text;
    this.#status.textContent = "writing";
    if (draft.isDue) return;
    // Tokens can come far faster than the screen is drawn.
    draft.isDue = true;
    requestAnimationFrame(() => {
      if (draft.isDue) draft.body.replaceChildren(markdown(draft.text));
      draft.isDue = false;
    });
  }

  /** @param {string} text */
  #showReply(text) {
    const draft = this.#draft ?? this.#startDraft();
    draft.isDue = false;
    draft.body.replaceChildren(markdown(text));
    const element = draft.body.parentElement ?? draft.body;
    element.hidden = !text.trim();
    this.#reply = { element, text };
    this.#draft = null;
  }

  /**
   * @param {string} name
   * @param {string} json
   */
  #showCall(name, json) {
    const entries = argumentEntries(json);
    const hint = (entries.find(([key]) => /^(cmd|path|url|query|pattern)$/.test(key)) ?? entries[0])?.[1] ?? "";
    const verdict = make("span", "verdict");
    const summary = make("summary", "", make("span", "number", this.#step), make("span", "name", name));
    summary.append(make("span", "hint", hint.slice(0, MAX_HINT_CHARACTERS)), verdict);
    const rows = entries.flatMap(([key, value]) => [make("dt", "", key), make("dd", "", value)]);
    const element = make("details", "step running", summary, make("dl", "", ...rows));
    this.#call = { element, verdict };
    this.#log.append(element);
    this.#status.textContent = `running ${name}`;
  }

  /** @param {import("./approval.js").Question} question */
  #showQuestion(question) {
    this.approval = new Approval(question);
    this.#log.append(this.approval.element);
    if (this.#isReplaying) return;
    announce(`${question.tool} needs your approval. Alt+Y approves, Alt+N declines.`);
    this.#setRunning(true);
  }

  /** @param {boolean} approved The card folds into its step, where the diff can still be read. */
  #showDecision(approved) {
    this.approval?.element.remove();
    if (this.#call) {
      this.#call.element.append(...(this.approval?.details.slice(1) ?? []));
      this.#call.element.classList.toggle("declined", !approved);
      this.#call.verdict.textContent = approved ? "approved" : "declined";
    }
    this.approval = null;
    if (!this.#isReplaying) this.#setRunning(true);
  }

  /**
   * @param {string} text
   * @param {boolean} isError
   */
  #showResult(text, isError) {
    if (!this.#call) return;
    this.#call.element.append(make("pre", "result", text));
    this.#call.element.classList.replace("running", isError ? "failed" : "finished");
    if (isError) this.#call.verdict.textContent = "failed";
    this.#call = null;
  }
}

/**
 * A call's arguments by name, with strings unquoted so that code in them can be read.
 * @param {string} json
 * @returns {[string, string][]}
 */
function argumentEntries(json) {
  try {
    const entries = Object.entries(JSON.parse(json));
    return entries.map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]);
  } catch {
    return [["arguments", json]];
  }
}
