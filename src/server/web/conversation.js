// One conversation: its requests to the server, and its frames as they are shown.

import { BUSY, frames, hasStatus, request } from "./api.js";
import { Approval } from "./approval.js";
import { announce, button, make, report } from "./dom.js";
import { highlightDiff } from "./highlight.js";
import { markdown } from "./markdown.js";

/** @typedef {import("./api.js").Frame} Frame */

const MAX_HINT_CHARACTERS = 200;
/** The class and the word for each way in which a call can end, other than well. */
const ENDINGS = new Map([
  ["failed", ["failed", "failed"]],
  ["declined", ["declined", "declined"]],
  ["unattended", ["declined", "declined"]],
  ["cancelled", ["declined", "stopped"]],
  ["simulated", ["declined", "simulated"]],
]);

export class Conversation {
  element = make("section", "conversation");
  isRunning = false;
  /** @type {Approval | null} */
  approval = null;
  /** The last task ended with an answer. */
  isAnswered = false;

  #log = make("div", "log");
  #status = make("p", "status");
  #step = "";
  #isReplaying = false;
  /** The id of the newest frame shown, or -1 when the server must be asked for all of them. */
  #lastId = -1;
  /** @type {Promise<void> | null} The stream that is being shown. There is never a second. */
  #stream = null;
  /** @type {PromiseWithResolvers<void>} Until the past is shown, nobody knows whether a task runs. */
  #replayed = Promise.withResolvers();
  #isStopping = false;
  /** @type {File[]} The images of the prompt that was just sent. */
  #images = [];
  /** @type {string[]} What this window has sent to the running task. */
  #messages = [];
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
   * @param {(text: string) => void} onUnsent Gets back a message that the task never read.
   * @param {(task: string) => void} onReview
   */
  constructor(session, onChange, onUnsent, onReview) {
    this.onReview = onReview;
    this.session = session;
    this.onChange = onChange;
    this.onUnsent = onUnsent;
    this.element.role = "tabpanel";
    this.element.append(this.#log, this.#status);
    this.#status.hidden = true;
  }

  /**
   * Shows what the server has, and follows a running task, unless all of it is shown already.
   * @param {number} lastId The id of the server's newest frame.
   * @param {boolean} hasRestarted
   */
  catchUp(lastId, hasRestarted) {
    if (this.#stream || (!hasRestarted && lastId <= this.#lastId)) return;
    this.#replayed = Promise.withResolvers();
    const replay = request("GET", "events", { session: this.session }).then((response) => {
      this.#log.replaceChildren();
      this.#draft = this.#reply = this.#reasoning = this.#call = this.approval = null;
      [this.#isReplaying, this.#lastId] = [true, 0];
      return response;
    });
    this.#follow(replay);
  }

  /**
   * Resolves as soon as the server takes the task or the message, and rejects if it does not.
   * @param {string} prompt
   * @param {File[]} images
   */
  async send(prompt, images) {
    await this.#replayed.promise;
    if (this.isRunning && !this.#isStopping && (await this.#sendToTask(prompt, images))) return;
    while (this.#stream) await this.#stream;
    const form = new FormData();
    form.set("prompt", prompt);
    for (const image of images) form.append("image", image);
    const response = request("POST", "chat", { session: this.session, details: "true" }, form);
    this.#follow(
      response.then((taken) => {
        this.#images = images;
        this.#setRunning(true);
        return taken;
      }),
    );
    await response;
  }

  /**
   * False when the task has just ended.
   * @param {string} text
   * @param {File[]} images
   */
  async #sendToTask(text, images) {
    if (images.length > 0) throw new Error("An image cannot join a running task. Wait for its end, or press Esc.");
    this.#messages.push(text);
    try {
      return Boolean(await request("POST", "message", { session: this.session }, text));
    } catch (problem) {
      this.#messages.pop();
      if (hasStatus(problem, BUSY)) return false;
      throw problem;
    }
  }

  async stop() {
    if (!this.isRunning) return;
    this.#isStopping = true;
    this.#status.textContent = "stopping";
    await request("POST", "cancel", { session: this.session }).catch((problem) => {
      if (!hasStatus(problem, BUSY)) report(problem);
    });
  }

  /** Empties the screen, but for what is still under way. The agent forgets nothing. */
  clear() {
    const current = [this.#draft?.body.parentElement, this.#call?.element, this.approval?.element];
    this.#log.replaceChildren(...current.filter((element) => element instanceof HTMLElement));
    this.#reply = this.#reasoning = null;
  }

  /** @param {string} text Markdown from the page itself. */
  explain(text) {
    this.#log.append(make("article", "reply", make("div", "markdown", markdown(text))));
  }

  /** @param {{report?: string, diff?: string}} answer Of a command that has changed nothing. */
  showAnswer({ report, diff }) {
    this.#log.append(diff ? make("pre", "changes", highlightDiff(diff)) : make("p", "note notice", report ?? ""));
  }

  /** @param {Promise<Response>} response When the stream breaks, the next `catchUp` starts afresh. */
  #follow(response) {
    const showAll = async (/** @type {Response} */ taken) => {
      for await (const frame of frames(taken)) this.#show(frame);
    };
    // Whoever made the request reports its refusal.
    this.#stream = response.then(showAll, () => {}).finally(() => {
      if (this.isRunning || this.#isReplaying) this.#lastId = -1;
      [this.#stream, this.#isStopping] = [null, false];
      this.#replayed.resolve();
    });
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
    this.#lastId = Math.max(this.#lastId, frame.id);
    if (type === "done" || type === "error") this.isAnswered = type === "done";
    switch (type) {
      case "replayed":
        this.#isReplaying = false;
        this.#replayed.resolve();
        return this.#setRunning(data.running);
      case "prompt":
        return this.#showPrompt(data.text, data.images, data.during);
      case "unsent":
        return this.#showUnsent(data);
      case "draft":
        return this.#showReply(data);
      case "changed":
        return this.#log.append(button("Review changes", () => this.onReview(data), "review"));
      case "diff":
        return this.#log.append(make("pre", "changes", highlightDiff(data)));
      case "plan":
        return this.#showNote("plan", data);
      case "step":
        this.#step = String(data.n);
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
        return this.#showResult(data.r, frame.ending);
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
    this.#messages = [];
    announce(outcome);
    this.#setRunning(false);
  }

  /**
   * @param {string} text
   * @param {number} images
   * @param {boolean | undefined} isDuringTask
   */
  #showPrompt(text, images, isDuringTask) {
    const element = make("article", "prompt", make("p", "", text));
    for (const image of this.#images) {
      element.append(Object.assign(make("img"), { src: URL.createObjectURL(image), alt: image.name }));
    }
    if (images > this.#images.length) {
      element.append(make("small", "", images === 1 ? "with an image" : `with ${images} images`));
    }
    if (isDuringTask) element.append(make("small", "", "for the task's next step"));
    else this.#reply = null;
    this.#images = [];
    this.#log.append(element);
  }

  /** @param {string} text */
  #showUnsent(text) {
    this.#showNote("warning", `The task ended before it read: ${text}`);
    if (!this.#isReplaying && this.#messages.includes(text)) this.onUnsent(text);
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
    if (!text.trim()) element.remove();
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

  /** @param {boolean} approved A declined change folds into its step, where it can still be read. */
  #showDecision(approved) {
    this.approval?.element.remove();
    if (this.#call) {
      if (!approved) this.#call.element.append(...(this.approval?.details.slice(1) ?? []));
      this.#call.element.classList.toggle("declined", !approved);
      this.#call.verdict.textContent = approved ? "approved" : "declined";
    }
    this.approval = null;
    if (!this.#isReplaying) this.#setRunning(true);
  }

  /**
   * @param {string} text
   * @param {string} ending
   */
  #showResult(text, ending) {
    if (!this.#call) return;
    const [kind = "finished", word] = ENDINGS.get(ending) ?? [];
    this.#call.element.append(make("pre", "result", text));
    this.#call.element.classList.replace("running", kind);
    if (word) this.#call.verdict.textContent = word;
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
