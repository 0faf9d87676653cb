// The server's routes and event streams.

import { find } from "./dom.js";

/** @typedef {{type: string, [field: string]: any}} Frame */

export const UNREACHABLE = 0;
export const BUSY = 409;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {unknown} error
 * @param {number} status
 */
export function hasStatus(error, status) {
  return error instanceof Refusal && error.status === status;
}

/**
 * @param {"GET" | "POST"} method
 * @param {string} route The path under /api/.
 * @param {Record<string, string>} query
 * @param {BodyInit | null} body
 * @returns {Promise<Response>}
 */
export async function request(method, route, query = {}, body = null) {
  const key = sessionStorage.getItem("key");
  /** @type {Record<string, string>} */
  const headers = key ? { "X-API-Key": key } : {};
  const response = await fetch(`/api/${route}?${new URLSearchParams(query)}`, { method, headers, body }).catch(() => {
    throw new Refusal(UNREACHABLE, "The server does not answer. Is rsagent still running?");
  });
  if (response.status === 401) {
    await askForKey(key !== null);
    return request(method, route, query, body);
  }
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/** @param {boolean} wasWrong */
async function askForKey(wasWrong) {
  const dialog = find("key-dialog", HTMLDialogElement);
  const input = find("key", HTMLInputElement);
  if (wasWrong) find("key-title", HTMLElement).textContent = "That key was refused";
  input.value = "";
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  // A header cannot hold other characters.
  sessionStorage.setItem("key", input.value.replace(/[^ -~]/g, ""));
}

/**
 * Ends quietly when the connection breaks: callers know their last frame.
 * @param {Response} response
 * @returns {AsyncGenerator<Frame>}
 */
export async function* frames(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const chunk = await reader?.read().catch(() => undefined);
    if (!chunk || chunk.done) return;
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
    }
  }
}
