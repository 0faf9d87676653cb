// Building the page. Strings only ever become text nodes, so nothing is read as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} label
 * @param {() => unknown} action
 */
export function button(label, action, className = "") {
  const element = make("button", className, label);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

/**
 * @param {string} label Spoken in place of the cross.
 * @param {() => unknown} action
 */
export function closeButton(label, action) {
  const element = button("×", action, "close");
  element.ariaLabel = element.title = label;
  return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`The page has no #${id}.`);
  return element;
}

/**
 * Shows a problem above the composer, or in the panel that covers it; with none, hides the last one.
 * @param {unknown} [problem]
 * @param {HTMLElement[]} remedies
 */
export function report(problem, ...remedies) {
  const line = find(find("panel", HTMLDialogElement).open ? "panel-message" : "problem", HTMLElement);
  line.hidden = !problem;
  line.replaceChildren(problem instanceof Error ? problem.message : String(problem ?? ""), ...remedies);
}

/**
 * Tells a screen reader, which would otherwise read every token or nothing.
 * @param {string} text
 */
export function announce(text) {
  find("announcer", HTMLElement).textContent = text;
}

/**
 * What this window stored, else what any window did.
 * @param {string} name
 * @returns {any} Null when nothing is stored, or the browser forbids storage.
 */
export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(name) ?? localStorage.getItem(name) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {unknown} value
 */
export function remember(name, value) {
  try {
    for (const storage of [sessionStorage, localStorage]) {
      if (value === null && storage === localStorage) storage.removeItem(name);
      else storage.setItem(name, JSON.stringify(value));
    }
  } catch {
    // Without storage the page works, and forgets its drafts and theme.
  }
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resume) => setTimeout(resume, milliseconds));
}
