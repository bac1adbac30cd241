// Reads a lineage of 1,000 forks, which internal/console/browser_test.go has made.
const assert = require("node:assert/strict");
const { given, faults, launch, newPage, inspect, look, submit } = require("./harness.cjs");

async function isShortAndShowsWhatNeedsAttention(page, most) {
  const rows = await page.locator("#tree li").count();
  assert.ok(rows <= most, `${page.url()} has ${rows} rows`);
  for (const id of given.needy) {
    assert.ok(await page.locator(`#${id} > .who`).isVisible(), `${page.url()} hides ${id}:\n${await page.locator("#tree").innerText()}`);
  }
}

async function main() {
  const browser = await launch();
  try {
    const page = await newPage(browser);
    await page.goto("sign-in");
    await page.getByLabel("Token").fill(given.token);
    await submit(page, page.getByRole("button", { name: "Sign in", exact: true }), "Inbox");

    await look(page, "lineage-large", `lineages/${given.root}`, "1,045 sessions", "halfway", "nearly", "has a doubt", "in trouble");
    await isShortAndShowsWhatNeedsAttention(page, 30);
    await submit(page, page.getByRole("link", { name: /^Show\s*suspended$/ }).last(), "1 to 25");
    await isShortAndShowsWhatNeedsAttention(page, 30 + 25);
    await inspect(page, "lineage-large-open");
    await page.goto(`lineages/${given.root}?checkpoint=${given.quiet}`);
    assert.ok(await page.locator(`#${given.quiet}`).isVisible(), "a chosen checkpoint stays folded in its fork's group");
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
