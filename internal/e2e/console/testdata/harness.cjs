// Starts Chromium, and checks what every page must get right.
const assert = require("node:assert/strict");
const path = require("node:path");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const given = JSON.parse(process.env.GIVEN);
const shots = process.env.CAIRN_TEST_SCREENSHOTS;
const sizes = { wide: { width: 1200, height: 720 }, narrow: { width: 390, height: 800 } };
// What is wrong is collected, so that one run shows it all.
const faults = [];

function launch() {
  return chromium.launch({
    executablePath: given.chromium,
    args: [
      "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
      "--no-proxy-server", `--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE ${new URL(given.origin).hostname}`,
    ],
  });
}

async function newPage(browser, options = {}) {
  const context = await browser.newContext({ baseURL: given.origin + "/console/", ignoreHTTPSErrors: true, viewport: sizes.wide, ...options });
  context.setDefaultTimeout(given.patience);
  const page = await context.newPage();
  // Chromium reports each violation of the content security policy as an error here.
  page.on("console", (message) => {
    if (message.type() === "error" && !message.location().url.endsWith("/no-such-page")) {
      faults.push(`${page.url()}: ${message.text()}`);
    }
  });
  page.on("pageerror", (error) => faults.push(`${page.url()}: ${error.stack}`));
  page.on("dialog", (dialog) => {
    faults.push(`${page.url()}: a guest's script ran`);
    return dialog.dismiss();
  });
  return page;
}

// Each theme and each width gets the accessibility check once.
async function inspect(page, name) {
  await page.evaluate(axe.source);
  const looks = [["dark", "narrow", true], ...(shots ? [["light", "narrow"], ["dark", "wide"]] : []), ["light", "wide", true]];
  for (const [colorScheme, size, checked] of looks) {
    const where = `${name}-${colorScheme}-${size}`;
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(sizes[size]);
    const excess = await page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth);
    if (excess > 0) {
      faults.push(`${where} scrolls sideways by ${excess}px`);
    }
    const { violations } = checked ? await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] })) : { violations: [] };
    for (const violation of violations) {
      faults.push(`${where}: ${violation.id}: ${violation.nodes.slice(0, 3).map((node) => `${node.html} ${node.failureSummary}`).join("\n")}`);
    }
    if (shots) {
      await page.screenshot({ path: path.join(shots, where + ".png"), fullPage: true, caret: "initial" });
    }
  }
}

// Loads a page, which must say each of texts.
async function look(page, name, target, ...texts) {
  await page.goto(target);
  await says(page, ...texts);
  await inspect(page, name);
}

async function says(page, ...texts) {
  const content = await page.locator("main").textContent();
  for (const text of texts) {
    assert.ok(content.includes(text), `${page.url()} lacks ${text}:\n${content.replace(/\s+/g, " ")}`);
  }
  assert.equal(await page.locator("main script, main img").count(), 0, `${page.url()} has a guest's markup`);
}

// Sends a form, and fails at once if the page that follows says something else.
async function submit(page, button, outcome) {
  await Promise.all([page.waitForEvent("load"), button.click()]);
  await says(page, outcome);
}

module.exports = { given, faults, launch, newPage, inspect, look, says, submit };
