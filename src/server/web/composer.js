// The box where the user types, with its attachments and its earlier inputs.

import { closeButton, find, make, report } from "./dom.js";

const MAX_IMAGE_MEBIBYTES = 10;

export class Composer {
  #form = find("composer", HTMLFormElement);
  #input = find("prompt", HTMLTextAreaElement);
  #picker = find("image", HTMLInputElement);
  /** @type {File | null} */
  #image = null;
  /** @type {string[]} Paths in the project. */
  #files = [];
  /** @type {string[]} */
  #earlier = [];
  /** How far back the arrows have gone; 0 is the text being typed. */
  #back = 0;
  #typed = "";
  #isSending = false;

  /** @param {(prompt: string, image: File | null) => Promise<void>} onSubmit If it rejects, the input stays. */
  constructor(onSubmit) {
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit(onSubmit);
    });
    this.#input.addEventListener("input", () => this.#fit());
    this.#input.addEventListener("keydown", (event) => this.#onKey(event));
    find("attach", HTMLElement).addEventListener("click", () => this.#picker.click());
    this.#picker.addEventListener("change", () => {
      this.#attachImage(this.#picker.files?.[0]);
      this.#picker.value = "";
    });
    this.#input.addEventListener("paste", ({ clipboardData }) => {
      // Spreadsheets copy cells both as text and as a picture.
      if (!clipboardData?.types.includes("text/plain")) this.#attachImage(clipboardData?.files[0]);
    });
    document.addEventListener("dragover", (event) => event.preventDefault());
    document.addEventListener("drop", (event) => {
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      this.#attachImage(event.dataTransfer.files[0]);
    });
  }

  focus() {
    this.#input.focus();
  }

  /** @param {string} text Goes after what is already typed. */
  insert(text) {
    this.#setText(`${this.#input.value.trimEnd()}\n${text}`.trim());
    this.focus();
  }

  /** @param {string} path */
  attachFile(path) {
    if (!this.#files.includes(path)) this.#files.push(path);
    this.#showAttachments();
  }

  /** @param {File | undefined} file */
  #attachImage(file) {
    if (!file) return;
    if (!this.#picker.accept.split(",").includes(file.type)) {
      return report(`${file.name} is not a PNG, JPEG, GIF or WebP image. Name a file of the project as @path.`);
    }
    if (file.size > MAX_IMAGE_MEBIBYTES << 20) {
      return report(`${file.name} is over ${MAX_IMAGE_MEBIBYTES} MiB. Scale it down.`);
    }
    report();
    this.#image = file;
    this.#showAttachments();
  }

  #showAttachments() {
    const chip = (/** @type {string} */ name, /** @type {() => unknown} */ detach) => {
      const remove = () => {
        detach();
        this.#showAttachments();
      };
      return make("span", "chip", make("span", "", name), closeButton(`Remove ${name}`, remove));
    };
    const chips = this.#files.map((path, index) => chip(path, () => this.#files.splice(index, 1)));
    if (this.#image) {
      const thumbnail = Object.assign(make("img"), { src: URL.createObjectURL(this.#image), alt: "" });
      thumbnail.addEventListener("load", () => URL.revokeObjectURL(thumbnail.src));
      const imageChip = chip(this.#image.name, () => (this.#image = null));
      imageChip.prepend(thumbnail);
      chips.push(imageChip);
    }
    find("attachments", HTMLElement).replaceChildren(...chips);
    this.focus();
  }

  /** @param {(prompt: string, image: File | null) => Promise<void>} onSubmit */
  async #submit(onSubmit) {
    const typed = this.#input.value;
    const text = typed.trim();
    if (this.#isSending) return;
    if (!text) return report(this.#image || this.#files.length ? "Say what to do with the attachment." : "");
    report();
    this.#isSending = true;
    try {
      await onSubmit([text, ...this.#files.map((path) => `@${path}`)].join("\n"), this.#image);
      this.#earlier.push(text);
      [this.#back, this.#image, this.#files] = [0, null, []];
      // Whatever was typed while the request was on its way stays.
      this.#setText(this.#input.value.replace(typed, ""));
      this.#showAttachments();
    } catch (problem) {
      report(problem);
    }
    this.#isSending = false;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    // An input method uses Enter and the arrows to choose its characters.
    if (event.isComposing || event.shiftKey || event.altKey) return;
    const { value, selectionStart } = this.#input;
    const mayLeave = this.#back > 0 && value === this.#earlier.at(-this.#back);
    if (event.key === "Enter") {
      this.#form.requestSubmit();
    } else if (event.key === "ArrowUp" && (mayLeave || selectionStart === 0) && this.#back < this.#earlier.length) {
      if (this.#back === 0) this.#typed = value;
      this.#setText(this.#earlier.at(-++this.#back) ?? "");
    } else if (event.key === "ArrowDown" && mayLeave) {
      this.#setText(--this.#back === 0 ? this.#typed : (this.#earlier.at(-this.#back) ?? ""));
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {string} text */
  #setText(text) {
    this.#input.value = text;
    this.#fit();
  }

  #fit() {
    this.#input.style.height = "auto";
    this.#input.style.height = `${this.#input.scrollHeight}px`;
  }
}
