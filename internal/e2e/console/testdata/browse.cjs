// What a person does in the console. web_browser_test.go sets the scene, and checks the outcome.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { given, faults, launch, newPage, inspect, look, says, submit } = require("./harness.cjs");

const { scene, markup } = given;
const cairn = (...args) => execFileSync(given.cairn, ["--endpoint", given.endpoint, ...args], { encoding: "utf8", stdio: "pipe" }).trim();
const button = (within, name) => within.getByRole("button", { name, exact: true });
const link = (within, name) => within.getByRole("link", { name, exact: true });
const question = (within, name) => within.locator("summary", { hasText: name });

// What is behind a closed disclosure is not in innerText.
async function showsNoID(within) {
  assert.doesNotMatch(await within.innerText(), /\b(ses|fam|hst|ckp|tpl|pol|led|act|prp)_[a-z0-9]{8}/);
}

async function seesWhatToDoWhenThereIsNothing(page) {
  await look(page, "enter", "enter?knocked=1&code=unused", "once");
  await look(page, "sign-in", "./", "paste a token");
  await page.getByLabel("Token").fill(given.emptyToken);
  await submit(page, button(page, "Sign in"), "Nothing needs you");
  await inspect(page, "empty-inbox");
  await look(page, "empty-sessions", "sessions", "cairn session create");
  await look(page, "empty-lineages", "lineages", "No families yet");
  await look(page, "empty-fleet", "fleet", "No events yet", "--warm");
  await look(page, "empty-checkpoints", "fleet/checkpoints", "No checkpoints");
  await look(page, "not-found", "no-such-page", "has no page");
}

async function readsEveryPage(page) {
  const agent = `sessions/${scene.Agent}`;
  await look(page, "inbox", cairn("console"), markup, "⟨U+202E⟩001", "body.amount", "Receipt for A-1", "The earlier action");
  assert.deepEqual(await page.locator("article .title .tag").allTextContents(), ["Doubt", "Hold", "Proposal", "Staged", "Staged"]);
  await look(page, "action", `actions/${scene.Doubt}`, markup, "billing-agent");
  await showsNoID(page.locator("#record"));
  await look(page, "email", `proposals/${scene.Email}`, markup, "We have charged 100", "billing-agent");
  assert.equal(await page.locator(".letter").textContent(), `We have charged 100 for invoice A-1.\n${markup}`);
  assert.deepEqual(await page.locator(".envelope dt").allTextContents(), ["From", "To"]);
  await look(page, "lineages", "lineages", "base", "billing-agent");
  await look(page, "lineage", `lineages/${scene.Agent}`, "attempt-2", "Choose a checkpoint");
  await submit(page, page.locator("a.pill"), "would not undo 2 actions");
  assert.deepEqual((await page.locator(".left code").allTextContents()).map((text) => text.split("/").pop()), ["charges", "shipments"]);
  await inspect(page, "lineage-chosen");
  await look(page, "fork", `checkpoints/${scene.Ready}/fork`, "How many");
  await look(page, "compare", "compare?a=attempt-1&b=attempt-2&path=/work", "/work/plan", "/v1/orders");
  await look(page, "sessions", "sessions", markup, "held");
  await look(page, "session", agent, markup, "It has fetched");
  await showsNoID(page.locator("#state"));
  assert.ok((await page.locator(".stages li").count()) > 1, "the restore has no stages");
  await look(page, "logs", `${agent}/logs`, "logged " + markup);
  await look(page, "kernel-log", `${agent}/logs?of=console`);
  await look(page, "files", `${agent}/files?path=/work`, "<img src=x>.html");
  await look(page, "egress", `${agent}/egress`, "/v1/charges");
  await look(page, "proposals", `${agent}/proposals`, "/v1/refunds");
  await look(page, "empty-proposals", `sessions/${scene.Retry}/proposals`, "No proposals");
  await look(page, "fleet", "fleet", "etcd", "session.running", "No damage has been found in the store");
  await look(page, "checkpoints", "fleet/checkpoints", "ready");
  await look(page, "events", "fleet/events", "action.in_doubt", "guest:billing-agent", "host_id=hst_");
  await showsNoID(page.locator("#events"));
  await look(page, "store", "fleet/store", "Packs");
}

async function settlesADoubtByKeyboardAsAnUpdateArrives(page) {
  await page.goto("./");
  await page.mouse.move(0, 0);
  await page.evaluate(() => (window.notReloaded = true));
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  const asking = question(page, "It happened");
  for (let tabs = 0; !(await asking.evaluate((element) => element === document.activeElement)); tabs++) {
    assert.ok(tabs < 5, "the link that skips to the content does not lead near the first button");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.type("the carrier");
  await inspect(page, "question");
  cairn("exec", "attempt-2", "--", "wget", "-q", "-O", "-", "--post-data", "one-more", "http://shop.example.com/v1/orders");
  await page.getByText("has staged 2 writes").waitFor();
  assert.ok(await page.evaluate(() => window.notReloaded));
  await page.keyboard.type(" has it");
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  await says(page, "The doubt is settled");
}

async function findsTheButtonStillUnderThePointer(page) {
  const approve = question(page.locator(`#${scene.Refund}`), "Approve");
  await approve.hover();
  const before = await approve.boundingBox();
  cairn("ledger", "waive", "--all", "--session", "retry");
  await page.locator("#live", { hasText: "Paused" }).waitFor();
  assert.deepEqual(await approve.boundingBox(), before);
  await page.mouse.move(0, 0);
  await page.getByText("may not write to").waitFor({ state: "detached" });
}

async function decidesAndPromotes(page) {
  const refund = page.locator(`#${scene.Refund}`);
  await question(refund, "Approve").click();
  await submit(page, button(refund, "Approve and send"), "Approved and sent");

  await page.goto(`lineages/${scene.Agent}`);
  await submit(page, link(page.locator(`#${scene.Winner}`), "Promote…"), '"boxes": 1');
  assert.equal(await question(page, "Give up").count(), 0);
  await inspect(page, "promote");
  await submit(page, button(page, "Send 1 write and promote"), "Promoted.");
}

async function rollsBackAndWaives(page) {
  await look(page, "rollback", `checkpoints/${scene.Ready}/rollback?session=retry`, "/v1/charges", "/v1/shipments");
  await submit(page, button(page, "Roll retry back"), "Rolled back");
  cairn("exec", "retry", "--", "sh", "-c", "wget -q -O - --post-data again http://pay.example.com/v1/charges || true");
  await page.goto("./");
  await question(page, "Waive").click();
  await submit(page, button(page, "Let it write"), "Waived");
}

async function typesInTheTerminal(page) {
  await page.goto(`sessions/${scene.Agent}/terminal`);
  await button(page, "Open a shell").click();
  const screen = page.locator(".xterm-rows");
  await screen.getByText(/[#$]/).first().waitFor();
  await page.keyboard.type("printf '\\033[38;2;255;200;0m%s\\033[0m\\n' sum-$((6*7))\n");
  assert.equal(await screen.getByText("sum-42").evaluate((element) => getComputedStyle(element).color), "rgb(255, 200, 0)");
  await page.keyboard.press("Shift+Tab");
  assert.ok(await page.evaluate(() => !document.activeElement.closest("#terminal")), "Shift+Tab does not leave the terminal");
  await inspect(page, "terminal");
}

async function rejectsWithNoJavaScript(page) {
  await page.goto(cairn("console"));
  const email = page.locator(`#${scene.Email}`);
  await question(email, "Reject").click();
  await email.getByLabel("A reason").fill("not yet");
  await submit(page, button(email, "Reject it"), "Nothing needs you");
}

async function main() {
  const browser = await launch();
  try {
    const [stranger, page, plain] = [await newPage(browser), await newPage(browser), await newPage(browser, { javaScriptEnabled: false })];
    for (const [step, on] of [
      [seesWhatToDoWhenThereIsNothing, stranger], [readsEveryPage, page], [settlesADoubtByKeyboardAsAnUpdateArrives, page],
      [findsTheButtonStillUnderThePointer, page], [decidesAndPromotes, page], [rollsBackAndWaives, page], [typesInTheTerminal, page],
      [rejectsWithNoJavaScript, plain],
    ]) {
      console.log(`${process.uptime().toFixed(0)}s ${step.name}`);
      await step(on).catch(async (error) => {
        console.log(on.url(), await on.locator("body").innerText());
        throw error;
      });
    }
  } finally {
    console.log(faults.join("\n\n"));
    process.exitCode = faults.length > 0 ? 1 : 0;
    await browser.close();
  }
}

main().catch((error) => {
  console.log(error);
  process.exit(1);
});
