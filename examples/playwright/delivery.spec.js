import { fileURLToPath } from "node:url";
import { expect, test, together } from "./phone.js";

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const DRIVE = [here("delivery.route"), "--lockstep", "--speed", "max"];

async function openApp(page) {
  await page.route("http://localhost/**", (route) =>
    route.fulfill({ path: here(`.${new URL(route.request().url()).pathname}`) }),
  );
  await page.goto("http://localhost/delivery.html");
}

test("the time of arrival goes by the speed of the drive", async ({ page, phone }) => {
  const run = await phone(page, ...DRIVE);
  await openApp(page);
  await run.playUntil(15);
  await expect(page.locator("#state")).toHaveText("arrives in 45 s");
  await expect(page.locator(".leaflet-control-locate-heading")).toBeVisible();
});

test("the driver waits for two minutes", async ({ page, phone }) => {
  const run = await phone(page, ...DRIVE);
  await openApp(page);
  await run.playUntil("arrived");
  await run.playUntil("2:59");
  await expect(page.locator("#state")).toHaveText("at the door");
  await run.playUntil("3:01");
  await expect(page.locator("#state")).toHaveText("nobody came in two minutes");
  await run.finish();
});

test("the watchdog notices when fixes stop", async ({ page, phone }) => {
  const run = await phone(page, ...DRIVE, "--faults", here("outage.yaml"));
  await openApp(page);
  await run.playUntil(28);
  await expect(page.locator("#state")).toHaveText(/arrives in/);
  await run.playUntil(30);
  await expect(page.locator("#state")).toHaveText("no signal for 20 s");
});

test("a rider and a driver each have their own phone", async ({ browser, page, phone }) => {
  const riderPage = await browser.newPage();
  const driver = await phone(page, ...DRIVE);
  const rider = await phone(riderPage, ...DRIVE, "--move-to", "48.2,11.6");
  await Promise.all([openApp(page), openApp(riderPage)]);
  await driver.playUntil(60);
  await rider.playUntil(0);
  await expect(page.locator("#place")).toHaveText("48.1406");
  await expect(riderPage.locator("#place")).toHaveText("48.2000");
});

test("two phones share one clock", async ({ browser, page, phone }) => {
  const riderPage = await browser.newPage();
  const both = await together(await phone(page, ...DRIVE), await phone(riderPage, ...DRIVE, "--end", "20"));
  await Promise.all([openApp(page), openApp(riderPage)]);
  await both.playUntil("arrived");
  expect(await riderPage.evaluate("Date.now()")).toBe(await page.evaluate("Date.now()"));
  const results = await both.finish();
  expect(results.map((result) => result.ok)).toEqual([true, true]);
});
