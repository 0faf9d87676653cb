// Drives one page in Chromium. tests/it/server/browser.rs starts the server and its scripted model, and
// sets PAGE_URL, PAGE_KEY and PROJECT. With SCREENSHOTS set to a folder, each state is also pictured there.
// ONLY picks the scenarios whose name it matches, and PATIENCE is the longest wait in milliseconds.
// SPEECH is a WAV file for the microphone to hear, when the server has a real Whisper.
// NEVER_ASKS is set when the server runs under --yes.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { chromium } = require("playwright-core");

const { PAGE_URL, PAGE_KEY, PROJECT, SCREENSHOTS, ONLY, SPEECH, NEVER_ASKS, PATH } = process.env;
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--use-fake-device-for-media-stream",
  "--use-fake-ui-for-media-stream",
  ...(SPEECH ? [`--use-file-for-fake-audio-capture=${SPEECH}%noloop`] : []),
];
const PICTURE = path.join(PROJECT, "../picture.png");

const scenarios = [];
const test = (name, steps) => scenarios.push({ name, steps });
let page, skin;

/** Stops at the first failure: all share one server, so the rest would only wait out their time. */
async function main() {
  const executablePath = PATH.split(path.delimiter).map((folder) => path.join(folder, "chromium")).find(fs.existsSync);
  const browser = await chromium.launch({ executablePath, args: FLAGS });
  const faults = [];
  try {
    for (const { name, steps } of scenarios.filter(({ name }) => name.match(ONLY ?? ""))) {
      await openPage(browser, faults);
      await steps();
      assert.deepEqual(faults, []);
      // Tabs are the server's, so the next scenario would find them.
      const closers = page.getByRole("button", { name: "Close this tab" });
      for (let count = await closers.count(); count > 0; count--) {
        await closers.last().click();
        await closers.nth(count - 1).waitFor({ state: "detached" });
      }
      await page.context().close();
      console.log(`${skin} page: ${name}`);
    }
  } catch (failure) {
    console.error(failure, faults, await page.locator("body").innerText());
    process.exitCode = 1;
  } finally {
    await browser.close();
    process.stdin.destroy();
  }
}

async function openPage(browser, faults) {
  const context = await browser.newContext({ viewport: { width: 1200, height: 800 } });
  context.setDefaultTimeout(Number(process.env.PATIENCE ?? 90_000));
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== PAGE_URL) faults.push(`left the origin: ${request.url()}`);
  });
  page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => {
    // A refused request is logged too, and some are meant.
    if (message.type() === "error" && !/status of 4|net::ERR_/.test(message.text())) faults.push(message.text());
  });
  page.on("dialog", (dialog) => dialog.accept());
  await enter(page);
  skin = await page.locator("html").getAttribute("data-skin");
  await press("New conversation");
  await page.getByRole("tab", { name: "new", selected: true }).waitFor();
}

async function enter(window) {
  await window.goto(PAGE_URL);
  if (PAGE_KEY) {
    for (let round = 0; round < 2; round++) await window.locator("#key").press("Escape");
    await window.locator("#key").fill(PAGE_KEY);
    assert.equal(await window.locator("#key-title").innerText(), "This server needs its key");
    await window.keyboard.press("Enter");
  }
  await window.getByRole("tab", { name: "main" }).waitFor();
}

async function restartServer() {
  console.log("restart");
  await new Promise((restarted) => process.stdin.once("data", restarted));
}

const shown = (selector) => page.locator(`.conversation:not([hidden]) ${selector}`);
const press = (name) => page.getByRole("button", { name, exact: true }).click();
const idle = () => page.locator("#stop").waitFor({ state: "hidden" });
const typed = () => page.locator("#prompt").inputValue();
const goOn = () => fs.writeFileSync(path.join(PROJECT, "../go on"), "");
const read = (name) => fs.readFileSync(path.join(PROJECT, name), "utf8");

async function send(text) {
  await page.locator("#prompt").fill(text);
  await page.keyboard.press("Enter");
  await page.waitForFunction(() => document.getElementById("prompt").value === "");
}

async function answered(text) {
  await shown(".reply").getByText(text).last().waitFor();
  await idle();
}

/** Checks that nothing spills sideways at either width, and takes the pictures. */
async function look(state) {
  for (const [device, width, height] of [["phone", 390, 780], ["desktop", 1200, 800]]) {
    await page.setViewportSize({ width, height });
    const spills = () => [...document.querySelectorAll("html, main")].some((box) => box.scrollWidth > box.clientWidth);
    assert.equal(await page.evaluate(spills), false, `${state} spills on a ${device}`);
    for (const colorScheme of !SCREENSHOTS ? [] : skin === "full" ? ["dark", "light"] : ["dark"]) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: path.join(SCREENSHOTS, `${skin}-${state}-${device}-${colorScheme}.png`) });
    }
  }
}

test("an answer is shown as Markdown, with its model, and again after a reload", async () => {
  await look("welcome");
  await send("please explain the total in cart.py");
  for (let round = 0; round < 2; round++) {
    await answered("Money is never a float.");
    assert.equal(await shown("h3").innerText(), "What I found");
    assert.deepEqual(await shown(".markdown :is(strong, em, del)").allInnerTexts(), [
      "floats",
      "0.30000000000000004",
      "fail",
    ]);
    assert.deepEqual(await shown(".token-keyword").allInnerTexts(), ["from", "import", "def", "return", "for", "in"]);
    assert.equal(await shown("ol > li > ul > li").count(), 2);
    assert.equal(await shown("td.right").first().innerText(), "12");
    assert.equal(await shown(".model").last().innerText(), "local");
    assert.equal(await shown(".step:not([open])").count(), 2);
    assert.equal(await shown(".prompt").count(), 1);
    if (round === 0) await page.reload();
  }
  await look("answer");
});

test("HTML from the user, the model or a tool stays text", async () => {
  await send(`please markup <b>this</b> ${PAGE_URL}/picture.png`);
  await answered("<script>");
  await shown(".step summary").click();
  assert.match(await shown(".result").innerText(), /<img src="\/from-a-file">/);
  assert.equal(await shown(":is(b, script, img, iframe)").count(), 0);
  const links = await shown("a").evaluateAll((found) => found.map((link) => link.href));
  assert.deepEqual(links, [`${PAGE_URL}/picture.png`]);
});

test("the card shows the diff, outlives a reload, and approves", async () => {
  await send("please fix the total");
  await shown(".approval").waitFor();
  await page.reload();
  assert.match(await shown(".approval .removed").innerText(), /float\(price\)/);
  assert.match(await shown(".approval .added").innerText(), /Decimal\(price\)/);
  await page.getByRole("button", { name: "Approve", disabled: false }).waitFor();
  await look("approval");
  assert.doesNotMatch(read("cart.py"), /Decimal\(/);
  await press("Approve");
  await answered("The tool said: OK");
  assert.match(read("cart.py"), /Decimal\(price\)/);
  await shown(".step summary").last().click();
  await look("approved");
});

test("declining, by button or by key, writes nothing and gives the reason", async () => {
  await send("please write a note");
  await page.getByLabel("Reason for declining").fill("not today");
  await press("Decline");
  await answered("not today");
  await send("please write a note");
  await page.getByRole("button", { name: "Decline", disabled: false }).waitFor();
  await page.keyboard.press("Enter");
  await page.keyboard.press("Alt+n");
  await shown(".step.declined").nth(1).waitFor();
  await idle();
  assert.equal(fs.existsSync(path.join(PROJECT, "note.txt")), false);
});

test("tokens show as they come; Stop and Esc end the task, also after a reload", async () => {
  await send("please hang");
  await shown(".reply").getByText("Let me think").waitFor();
  await press("Stop");
  await shown(".note").getByText("Stopped.").waitFor();
  await send("please hang");
  await page.reload();
  await shown(".reply").getByText("Let me think").nth(1).waitFor();
  await page.locator("#stop").waitFor();
  await page.keyboard.press("Escape");
  await shown(".note").getByText("Stopped.").nth(1).waitFor();
  await send("please refuse");
  await shown(".note.error").waitFor();
  await look("stopped");
});

test("an image goes to the model, and another kind of file is refused", async () => {
  await page.locator("#image").setInputFiles(path.join(PROJECT, "cart.py"));
  await page.getByRole("alert").getByText("is not a PNG").waitFor();
  await page.screenshot({ path: PICTURE });
  await page.locator("#image").setInputFiles({ name: "empty.png", mimeType: "image/png", buffer: Buffer.alloc(0) });
  await page.getByRole("alert").getByText("empty.png is empty").waitFor();
  await page.locator("#image").setInputFiles(PICTURE);
  await page.locator("#image").setInputFiles(PICTURE);
  await send("/help");
  await send("please describe this");
  await answered("I see 2 image");
  assert.ok(await shown(".prompt img").last().evaluate((image) => image.decode().then(() => image.naturalWidth > 0)));
  await page.locator("#image").setInputFiles(PICTURE);
  await look("image");
});

test("tabs are separate conversations, and one task runs at a time", async () => {
  await send("/new Café crème");
  await send("please echo walnut");
  await answered("You have said: walnut.");
  await send("/new other");
  await send("please echo hazel");
  await answered("You have said: hazel.");
  await send("please hang");
  await page.getByRole("tab", { name: "Café crème" }).click();
  await page.locator("#prompt").fill("please echo almond");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("another tab").waitFor();
  assert.equal(await typed(), "please echo almond");
  await look("tabs");
  await page.getByRole("tab", { name: "Café crème" }).press("ArrowRight");
  await press("Stop");
  await idle();

  await page.reload();
  await page.getByRole("tab", { name: "Café crème" }).click();
  await send("please echo almond");
  await answered("You have said: walnut, almond.");
  await page.keyboard.press("ArrowUp");
  assert.equal(await page.locator("#prompt").inputValue(), "please echo almond");
  await send("/clear");
  await send("/help");
  await shown("table").waitFor();
  assert.equal(await shown(".prompt").count(), 0);
});

test("a closed conversation is listed, renamed and reopened", async () => {
  await send("please echo pistachio");
  await answered("pistachio.");
  await press("Close this tab");
  await page.getByRole("tab", { name: "main", selected: true }).waitFor();
  await press("All conversations");
  await press("Rename please echo pistachio");
  await page.getByLabel("New title").fill("Green <b>nuts</b>");
  await press("Save");
  await page.getByRole("button", { name: /^Green <b>nuts/ }).waitFor();
  await look("conversations");
  await page.getByRole("button", { name: /^Green <b>nuts/ }).click();
  await answered("pistachio.");
});

test("marks and tabs outlive a restart", async () => {
  for (const choice of ["Approve", "Decline", "Stop"]) {
    fs.rmSync(path.join(PROJECT, "note.txt"), { force: true });
    await send(`please write a note, and ${choice}`);
    await page.getByRole("button", { name: "Approve", disabled: false }).waitFor();
    await press(choice);
    await idle();
  }
  await restartServer();
  await page.reload();
  await shown(".note").getByText("Stopped.").waitFor();
  assert.deepEqual(await shown(".verdict").allInnerTexts(), ["approved", "declined", "stopped"]);
});

test("two windows agree on tabs, tasks and approvals", async () => {
  const second = await page.context().newPage();
  await enter(second);
  await send("/new shared");
  await second.getByRole("tab", { name: "shared" }).click();
  await send("please write a note");
  await second.getByRole("button", { name: "Decline", exact: true }).click();
  await answered("declined");
  await second.locator(".reply").getByText("The tool said").waitFor();
  assert.equal(await second.locator(".conversation:not([hidden]) .prompt").count(), 1);
  await second.getByRole("button", { name: "Close this tab" }).last().click();
  await page.getByRole("tab", { name: "shared" }).waitFor({ state: "detached" });
});

test("unsent and half-written text is kept, and Enter just after Esc is sent", async () => {
  await page.locator("#prompt").fill("a draft");
  await page.getByRole("tab", { name: "main" }).click();
  assert.equal(await typed(), "");
  await page.getByRole("tab", { name: "new" }).click();
  await page.reload();
  await page.getByRole("tab", { name: "new", selected: true }).waitFor();
  assert.equal(await typed(), "a draft");
  await send("please hang");
  await shown(".reply").getByText("Let me think").waitFor();
  await page.locator("#prompt").fill("please echo cashew");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Enter");
  await answered("cashew.");
  await page.reload();
  await answered("cashew.");
  assert.equal(await shown(".reply").getByText("Let me think").count(), 1);
});

test("a retried reply shows once, and /clear keeps the one under way", async () => {
  await send("please stumble");
  await shown(".reply").getByText("there was").waitFor();
  assert.deepEqual((await shown(".reply").allInnerTexts()).map((text) => text.trim()), ["Once upon a time, there was"]);
  await send("/clear");
  goOn();
  await answered("there was an end.");
  assert.equal(await shown(".prompt").count(), 0);
});

test("commands work or say that they do not, and a name with a space is attached", async () => {
  await page.locator("#prompt").fill("/compcat");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("did you mean /compact?").waitFor();
  await send("/usage");
  await shown(".note").getByText("model: local").waitFor();
  await send("please quote @my notes.txt now");
  await answered("a pecan");
});

/** Has a file written in auto mode. */
async function create(name) {
  await page.getByLabel("Mode").selectOption("auto");
  await shown(".note").getByText("auto:").first().waitFor();
  await send(`please create ${name}`);
  await answered(name);
}

test("Review and Undo act on their own task, once, and its conversation is told", async () => {
  const exist = () => ["a.txt", "b.txt", "c.txt"].filter((name) => fs.existsSync(path.join(PROJECT, name))).join(" ");
  const opened = page.locator("#panel details[open]");
  await create("a.txt");
  await create("b.txt");
  assert.deepEqual(await shown(".log > .changes .added").allInnerTexts(), ["+hello\n", "+hello\n"]);
  await send("/new second");
  assert.equal(await page.getByLabel("Mode").inputValue(), "ask");
  await create("c.txt");
  await look("edit");
  await restartServer();
  await page.reload();

  await page.getByRole("tab", { name: "please create a.txt" }).click();
  await shown(".review").first().click();
  await opened.getByText("b/a.txt").waitFor();
  await look("changes");
  await opened.getByRole("button", { name: "Undo" }).dblclick({ delay: 150 });
  await opened.getByRole("button", { name: "Redo" }).waitFor();
  await press("Close");
  await page.waitForFunction(() => document.activeElement.matches("#prompt, .review"));
  assert.equal(exist(), "b.txt c.txt");

  await page.getByRole("tab", { name: "second" }).click();
  await press("Changes");
  const other = page.locator("#panel details", { hasText: "please create b.txt" });
  await other.locator("summary").click();
  await other.getByRole("button", { name: "Undo" }).click();
  await other.getByRole("button", { name: "Redo" }).waitFor();
  await press("Close");
  assert.equal(exist(), "c.txt");
  assert.equal(await shown(".note").getByText("Undone:").count(), 0);

  fs.writeFileSync(path.join(PROJECT, "c.txt"), "mine");
  await send("/undo");
  assert.doesNotMatch(await page.getByRole("alert").innerText(), /--force/);
  await look("conflict");
  await press("Go ahead anyway");
  await shown(".note").getByText("Undone:").waitFor();
  assert.equal(exist(), "");

  await page.getByRole("tab", { name: "please create a.txt" }).click();
  await shown(".note").getByText("Undone:").nth(1).waitFor();
  await send("please quote what you were told");
  await answered("as before it: b.txt");
});

test("the mode's menu agrees with the header", async () => {
  const labels = [await page.locator("#modes").textContent(), await page.locator("#mode :checked").textContent()];
  assert.deepEqual(labels, NEVER_ASKS ? ["never asks", "Approve all"] : ["", "Ask first"]);
});

test("plan mode outlives a restart, and a button carries the plan out", async () => {
  await send("/mode plan");
  await send("please echo almond");
  await answered("almond.");
  await restartServer();
  await page.reload();
  await page.getByRole("button", { name: "Carry out the plan" }).waitFor();
  assert.equal(await page.getByLabel("Mode").inputValue(), "plan");
  await look("plan");
  await press("Carry out the plan");
  await shown(".prompt").getByText("The plan is accepted").waitFor();
  await page.waitForFunction(() => document.getElementById("mode").value === "ask");
});

test("a message joins the running task, or comes back; Esc only leaves the reason's field", async () => {
  await send("please write a note");
  await page.getByRole("button", { name: "Decline", disabled: false }).waitFor();
  await page.getByLabel("Reason for declining").press("Escape");
  await send("please echo chestnut");
  await look("message");
  await press("Decline");
  await answered("You have said: chestnut.");
  await send("please hang");
  await shown(".reply").getByText("Let me think").waitFor();
  await send("one more thing");
  await press("Stop");
  await idle();
  assert.equal(await typed(), "one more thing");
});

test("links, paths, emphasis and indented code are right, and usable on a phone", async () => {
  await send("please syntax");
  await answered("Northeast");
  const links = ["https://example.org/wiki/Rust_(language)", "https://example.org/?a[]=1"];
  assert.deepEqual(await shown("a").allInnerTexts(), links);
  assert.match(await shown(".markdown p").innerText(), /C:\\dir\\_x, for bold and __init__\.py/);
  assert.equal(await shown(".code pre").innerText(), 'indented = "code"');
  await look("syntax");
  await page.setViewportSize({ width: 390, height: 780 });
  assert.ok((await shown(".code button").boundingBox()).height >= 44);
  assert.ok(await shown(".table").evaluate((table) => table.scrollWidth > table.clientWidth));
});

test("the theme follows the system until it is switched, and is kept", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  const dark = await background();
  assert.equal(light === dark, skin === "lean");
  if (skin === "lean") return;
  await page.locator("#theme").click();
  await page.reload();
  assert.equal(await background(), light);
});

async function dictate() {
  await press("Dictate");
  await page.locator("#dictation time").getByText(/0:0[2-9]|0:[1-5]/).waitFor();
}

test("dictation becomes the instruction, in the chosen language", async () => {
  await page.locator("#language").selectOption("fr");
  await dictate();
  await look("recording");
  await press("Finish");
  await page.locator("#dictation").getByText("Bonjour").waitFor();
  await look("transcribed");
  await press("Use as instruction");
  assert.equal(await page.locator("#prompt").inputValue(), "Bonjour tout le monde.");
});

test("a recording of which nothing was saved is not offered again", async () => {
  await page.route("**/api/audio/rec_*", (route) => route.abort());
  await press("Dictate");
  await page.locator("#dictation time").waitFor();
  await page.reload();
  await page.getByRole("tab", { name: "new", selected: true }).waitFor();
  assert.equal(await page.locator("#dictation").isHidden(), true);
});

test("audio is uploaded while recording, survives a reload, and is attached as a file", async () => {
  const uploaded = page.waitForResponse(/\/api\/audio\/rec_\w+\?$/);
  await dictate();
  assert.equal((await uploaded).status(), 200);
  await page.waitForFunction(() => Object.keys(localStorage).some((name) => name.startsWith("recording")));
  assert.equal(await page.locator("#dictation").getAttribute("data-state"), "recording");
  await page.reload();
  await press("Transcribe");
  await press("Attach as file");
  await send("please quote the attachment");
  await answered("Hello everyone.");
});

if (SPEECH) {
  test("speech becomes the instruction", async () => {
    await page.locator("#language").selectOption("en");
    await press("Dictate");
    await page.locator("#dictation time").getByText(/0:0[6-9]|0:[1-5]/).waitFor();
    await press("Finish");
    await press("Use as instruction");
    assert.match(await typed(), /window.*door/is);
  });
}

main();
