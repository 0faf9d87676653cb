// Drives one page in Chromium. tests/it/server/browser.rs starts the server and its scripted model, and
// sets PAGE_URL, PAGE_KEY and PROJECT. With SCREENSHOTS set to a folder, each state is also pictured there.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { chromium } = require("playwright-core");

const { PAGE_URL, PAGE_KEY, PROJECT, SCREENSHOTS, PATH } = process.env;
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--use-fake-device-for-media-stream",
  "--use-fake-ui-for-media-stream",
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
    for (const { name, steps } of scenarios) {
      await openPage(browser, faults);
      await steps();
      assert.deepEqual(faults, []);
      await page.context().close();
      console.log(`${skin} page: ${name}`);
    }
  } catch (failure) {
    console.error(failure, faults, await page.locator("body").innerText());
    process.exitCode = 1;
  } finally {
    await browser.close();
  }
}

async function openPage(browser, faults) {
  const context = await browser.newContext({ viewport: { width: 1200, height: 800 } });
  context.setDefaultTimeout(90_000);
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== PAGE_URL) faults.push(`left the origin: ${request.url()}`);
  });
  page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => {
    // A refused request is logged too, and some are meant.
    if (message.type() === "error" && !message.text().includes("status of 4")) faults.push(message.text());
  });
  page.on("dialog", (dialog) => dialog.accept());
  await page.goto(PAGE_URL);
  skin = await page.locator("html").getAttribute("data-skin");
  if (PAGE_KEY) {
    await page.locator("#key").fill(PAGE_KEY);
    await page.keyboard.press("Enter");
  }
  await page.getByRole("tab", { name: "main" }).waitFor();
  await page.getByRole("button", { name: "New conversation" }).click();
}

const shown = (selector) => page.locator(`.conversation:not([hidden]) ${selector}`);
const press = (name) => page.getByRole("button", { name, exact: true }).click();
const read = (name) => fs.readFileSync(path.join(PROJECT, name), "utf8");

async function send(text) {
  await page.locator("#prompt").fill(text);
  await page.keyboard.press("Enter");
  await page.waitForFunction(() => document.getElementById("prompt").value === "");
}

async function answered(text) {
  await shown(".reply").getByText(text).last().waitFor();
  await page.locator("#send").waitFor();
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
  await page.locator("#send").waitFor();
  assert.equal(fs.existsSync(path.join(PROJECT, "note.txt")), false);
});

test("tokens show as they come; Stop and Esc end the task, also after a reload", async () => {
  await send("please hang");
  await shown(".reply").getByText("Let me think").waitFor();
  await press("Stop");
  await shown(".note").getByText("Stopped.").waitFor();
  await send("please hang");
  await page.reload();
  await shown(".reply").getByText("Let me think").waitFor();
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
  await page.locator("#image").setInputFiles(PICTURE);
  await send("please describe this");
  await answered("I see 1 image");
  assert.ok(await shown(".prompt img").evaluate((image) => image.decode().then(() => image.naturalWidth > 0)));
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
  assert.equal(await page.locator("#prompt").inputValue(), "please echo almond");
  await look("tabs");
  await page.getByRole("tab", { name: "Café crème" }).press("ArrowRight");
  await press("Stop");
  await page.locator("#send").waitFor();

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

test("audio is uploaded while recording, survives a reload, and is attached as a file", async () => {
  const uploaded = page.waitForResponse(/\/api\/audio\/rec_\w+\?$/);
  await dictate();
  assert.equal((await uploaded).status(), 200);
  assert.equal(await page.locator("#dictation").getAttribute("data-state"), "recording");
  await page.reload();
  await press("Transcribe");
  await press("Attach as file");
  await send("please quote the attachment");
  await answered("Hello everyone.");
});

main();
