// Reports in real Chromium.
import { afterAll, expect } from "bun:test";
import { chromium } from "playwright-core";

/** One browser for a test file. At the top: `const open = sharedBrowser()`; in a test: `await open(folder)`. */
export function sharedBrowser() {
  let browser;
  afterAll(() => browser?.close());

  /** Opens a run's page, and makes sure that it asks for nothing else and has no figure that is not one. */
  return async (folder, viewport) => {
    expect(await folder.drover(["report", "w.dag", "--output", "report.html"])).toMatchObject({ code: 0, stdout: "" });
    browser ??= await chromium.launch({ executablePath: Bun.which("chromium") });
    const page = await browser.newPage({ offline: true, viewport });
    const [requests, complaints] = [[], []];
    page.on("request", (request) => requests.push(request.url()));
    for (const event of ["console", "pageerror", "dialog"]) page.on(event, (what) => complaints.push(what));
    await page.goto(`file://${folder.path("report.html")}`);
    expect([requests, complaints]).toEqual([[page.url()], []]);
    expect(folder.read("report.html")).not.toMatch(/NaN|Infinity|undefined|https?:/);
    expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBeLessThanOrEqual(0);
    return page;
  };
}
