// node trace_test.js BIN: drives the trace viewer in headless Chromium, on traces that the programs in
// the folder BIN record. What the page shows is compared with the trace's own events.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { nextFrame } from "./browser.js";
import { checkPage, expectText, folder, run, textOf } from "./support.js";

/**
 * @typedef {import("playwright-core").Page} Page
 * @typedef {{id: number, label?: string, node?: number, after?: number[]}} TaskArguments
 * @typedef {{name: string, tid: number, ts: number, dur: number, args: TaskArguments}} Task
 */

/**
 * Checks the page of a trace.
 * @param {string} name
 * @param {(page: Page, summary: any) => Promise<void>} check
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
async function onPage(name, check, options) {
  const summary = JSON.parse(run("tessera", `trace ${name} -o page.html --json`));
  await checkPage((page) => check(page, summary), options);
}

/**
 * @param {Page} page
 * @param {string} selector
 */
async function pictureOf(page, selector) {
  await nextFrame(page);
  return page.locator(selector).evaluate((canvas) => /** @type {HTMLCanvasElement} */ (canvas).toDataURL());
}

/**
 * The ends of the view in microseconds, as the toolbar rounds them.
 * @param {Page} page
 */
async function viewOf(page) {
  /** @type {Record<string, number>} */
  const units = { ns: 1e-3, µs: 1, ms: 1e3, s: 1e6 };
  const [from, to] = (await textOf(page, "#range")).matchAll(/([\d.]+) (\S?s)/g);
  return { from: Number(from[1]) * units[from[2]], to: Number(to[1]) * units[to[2]] };
}

/**
 * @param {Page} page
 * @param {string} selector
 */
async function boxOf(page, selector) {
  return (await page.locator(selector).boundingBox()) ?? assert.fail(`${selector} is not shown`);
}

/**
 * @param {Page} page
 * @param {number} count
 */
async function expectLitUp(page, count) {
  assert.equal((await textOf(page, "#marked")).split(" ")[0], count.toLocaleString("en"));
}

run("tessera", "generate grid3d 20 -o A.mtx");
run("tessera", "solve A.mtx --threads 2 --trace qr.json");
/** @type {any[]} */
const events = JSON.parse(readFileSync(join(folder, "qr.json"), "utf8")).traceEvents;
/** @type {Task[]} */
const tasks = events.filter((event) => event.cat === "task").sort((a, b) => a.args.id - b.args.id);

test("the page opens with the findings and the tables", () =>
  onPage("qr.json", async (page, summary) => {
    assert.deepEqual(await page.locator("#findings li").allTextContents(), summary.findings);
    await expectText(page, "#machine", `${tasks.length.toLocaleString("en")} tasks on 2 workers`);
    await expectText(page, "#row-names", "cpu 0", "cpu 1", "ready tasks", "memory");
    await expectText(page, "#codelets", ...new Set(tasks.map((task) => task.name)));
    assert.equal(await page.locator("#scaling tbody tr").count(), 7);
  }));

test("the wheel zooms, a drag pans, and keys do both", () =>
  onPage("qr.json", async (page) => {
    const whole = await viewOf(page);
    const picture = await pictureOf(page, "#timeline");
    /** @type {(from: number, to: number) => Promise<void>} */
    const expectView = async (from, to) => {
      const view = await viewOf(page);
      const miss = Math.abs(view.from / whole.to - from) + Math.abs(view.to / whole.to - to);
      assert.ok(miss < 0.02, `${JSON.stringify(view)} of ${whole.to}`);
    };
    const { x, y, width } = await boxOf(page, "#timeline");
    await page.mouse.move(x + width / 2, y + 40);
    await page.mouse.wheel(0, -400);
    await nextFrame(page);
    await expectView(3 / 8, 5 / 8);
    assert.notEqual(await pictureOf(page, "#timeline"), picture);
    await page.mouse.down();
    await page.mouse.move(x, y + 40, { steps: 3 });
    await page.mouse.up();
    await expectView(4 / 8, 6 / 8);
    await page.keyboard.press("-");
    await expectView(3 / 8, 7 / 8);
    for (const key of ["ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
    await expectView(4 / 8, 1);
    await page.keyboard.press("0");
    await expectView(0, 1);
  }));

test("the pointer finds a task where the trace has it, and a click shows what it waited for", () =>
  onPage("qr.json", async (page) => {
    const ids = new Set(tasks.map((task) => task.args.id));
    const predecessorsOf = (/** @type {Task} */ task) => task.args.after?.filter((id) => ids.has(id)) ?? [];
    const [task] = tasks.filter((one) => predecessorsOf(one).length > 0).sort((a, b) => b.dur - a.dur);
    const lane = events.find((event) => event.name === "thread_name" && event.tid === task.tid).args.name;
    await page.locator("#search").fill(`#${task.args.id}`);
    for (const key of ["Enter", "Escape"]) await page.keyboard.press(key);
    await expectText(page, "#details", "No task is selected");

    const { from, to } = await viewOf(page);
    const timeline = await boxOf(page, "#timeline");
    const row = await boxOf(page, `#row-names [title="${lane}"]`);
    const x = timeline.x + (timeline.width * (task.ts + task.dur / 2 - from)) / (to - from);
    await page.mouse.move(x, row.y + row.height / 2);
    await expectText(page, "#tip", task.name, `#${task.args.id} on ${lane}`);
    await page.mouse.click(x, row.y + row.height / 2);
    await expectText(page, "#details", `#${task.args.id} on ${lane}`, task.args.label ?? "");

    await page.locator("#details h3:text('Waited for') + ul button").first().click();
    const shown = Number(/#(\d+) on/.exec(await textOf(page, "#details"))?.[1]);
    const endOf = (/** @type {number} */ id) => {
      const { ts, dur } = tasks.find((one) => one.args.id === id) ?? assert.fail(`there is no task ${id}`);
      return ts + dur;
    };
    assert.equal(endOf(shown), Math.max(...predecessorsOf(task).map(endOf)));
  }));

test("a search lights up its matches, and Enter steps through them", () =>
  onPage("qr.json", async (page) => {
    const matches = tasks.filter((task) => `${task.name} ${task.args.label}`.includes("panel"));
    const picture = await pictureOf(page, "#timeline");
    await page.keyboard.press("/");
    await page.keyboard.type("PANEL");
    await expectLitUp(page, matches.length);
    assert.notEqual(await pictureOf(page, "#timeline"), picture);
    for (const key of ["Enter", "n", "n", "p"]) await page.keyboard.press(key);
    await expectText(page, "#details", `#${matches[1].args.id} on`);
    await page.locator("#search").fill(".*");
    await expectLitUp(page, 0);
  }));

test("the critical path and a node of the tree light up their tasks", () =>
  onPage("qr.json", async (page, summary) => {
    await page.locator("#critical").click();
    await expectLitUp(page, summary.critical_tasks);

    const { width } = await boxOf(page, "#tree");
    await page.locator("#tree").click({ position: { x: width / 2, y: 1 } });
    const label = await textOf(page, "#details h2");
    const root = events.find((event) => event.name === "tree_node" && event.args.label === label).args;
    assert.equal(root.parent, undefined);
    await expectLitUp(page, tasks.filter((task) => task.args.node === root.id).length);
    await page.keyboard.press("ArrowDown");
    const child = events.find((event) => event.name === "tree_node" && event.args.parent === root.id).args;
    await expectText(page, "#details h2", child.label);
  }));

test("a search for a front finds it in a range, and finds no longer number", () =>
  onPage("qr.json", async (page) => {
    const ranges = tasks.map((task) => /^fronts? (\d+)(?: to (\d+))?/.exec(task.args.label ?? "") ?? []);
    const holding = (/** @type {number} */ front) =>
      ranges.filter(([, first, last = first]) => Number(first) <= front && front <= Number(last)).length;
    const [, first] = ranges.find(([, from, to]) => Number(to) > Number(from) + 1) ?? assert.fail("no range");
    const [, single] =
      ranges.find(([, from, to]) => from?.length > 2 && !to) ?? assert.fail("no single front");
    for (const front of [Number(first) + 1, Number(single), Number(single.slice(0, -1))]) {
      await page.locator("#search").fill(`front ${front}`);
      assert.ok(holding(front) > 0);
      await expectLitUp(page, holding(front));
    }
  }));

test("the error under the plot is that of the tasks that are lit up", () =>
  onPage("qr.json", async (page) => {
    // On a fast machine most codelets have no task that is long enough.
    const { name } = tasks.reduce((longest, task) => (task.dur > longest.dur ? task : longest));
    const judged = tasks.filter((task) => task.name === name && task.dur > 100);
    await page.locator("#search").fill(name);
    await expectText(
      page,
      "#prediction",
      "What is lit up",
      `over ${judged.length.toLocaleString("en")} task`,
    );
  }));

test("a double click on an empty place fits the whole run", () =>
  onPage("qr.json", async (page) => {
    const whole = await viewOf(page);
    await page.keyboard.press("+");
    assert.notDeepEqual(await viewOf(page), whole);
    await page.locator("#timeline").dblclick({ position: { x: 50, y: 2 } });
    assert.deepEqual(await viewOf(page), whole);
  }));

test("the critical path can be followed from end to end, across waits", () => {
  run("tessera", "bench dot --n 1000 --tile 500 --iterations 3 --trace waits.json");
  return onPage("waits.json", async (page, summary) => {
    for (const key of ["c", "n"]) await page.keyboard.press(key);
    const next = page.locator("#details h3:text('After it on that path') + ul button");
    const links = [];
    for (await nextFrame(page); (await next.count()) > 0; await nextFrame(page)) {
      links.push(await next.innerText());
      await next.click();
    }
    assert.equal(links.length + 1, summary.critical_tasks);
    assert.ok(links.some((link) => link.includes("across a wait")));
  });
});

test("a deep tree keeps room for its labels, and a wait for memory is explained", () => {
  const chain = Array.from({ length: 30 }, (_, id) => ({
    ...events.find((event) => event.name === "tree_node"),
    args: {
      id,
      parent: id < 29 ? id + 1 : undefined,
      label: `level ${id}`,
      rows: 9,
      cols: 9,
      fronts: 1,
      flops: 1,
    },
  }));
  const [wait, end] = ["wait", "end"].map((category) => events.find((event) => event.cat === category));
  const traceEvents = [
    ...events.filter((event) => event.ph === "M" && event.name !== "tree_node"),
    ...chain,
    ...tasks.slice(0, 30).map((task, node) => ({ ...task, args: { ...task.args, node } })),
    { ...wait, name: "wait for memory", ts: 0, dur: end.ts },
    end,
  ];
  writeFileSync(join(folder, "deep.json"), JSON.stringify({ traceEvents }));
  return onPage("deep.json", async (page) => {
    assert.ok((await boxOf(page, "#tree")).height >= 30 * 14);
    const [timeline, row] = [
      await boxOf(page, "#timeline"),
      await boxOf(page, "#row-names [title='host waits']"),
    ];
    await page.mouse.move(timeline.x + timeline.width / 2, row.y + row.height / 2);
    await expectText(page, "#tip", "wait for memory", "need not mean that memory ran out");
  });
});

test("the page of a failed run gives its cause", () => {
  assert.throws(() => run("tessera", "solve absent.mtx --trace failed.json"));
  return onPage("failed.json", async (page) => {
    await expectText(page, "#findings .warning", "absent.mtx");
    assert.doesNotMatch(await textOf(page, "#machine"), /0 workers/);
  });
});

test("each of sixteen workers has a row", () => {
  run("tessera", "solve A.mtx --threads 16 --trace many.json");
  return onPage("many.json", async (page) => {
    await expectText(page, "#row-names", ...Array.from({ length: 16 }, (_, worker) => `cpu ${worker}`));
    await expectText(page, "#machine", "on 16 workers");
  });
});

const simulator = resolve(process.argv[2], "gpu_simulator.so");
test("a simulated GPU has a row, and so have its transfers", { skip: !existsSync(simulator) }, () => {
  run("tessera", "bench gemm --n 256 --tile 64 --iterations 1 --device cuda --trace gpu.json", {
    LD_PRELOAD: simulator,
  });
  return onPage("gpu.json", async (page) => {
    await expectText(page, "#row-names", "gpu 0", "host to gpu 0", "gpu 0 to host");
    await page.locator("#search").fill("gemm");
    await page.keyboard.press("Enter");
    await expectText(page, "#details", "on gpu 0");
  });
});

test("several ranks share one page", { skip: !run("tessera", "info").includes("built with MPI") }, () => {
  const job = "bench gemm --n 256 --tile 64 --iterations 1 --cold 0 --trace ranks.json".split(" ");
  const launch = "--allow-run-as-root --oversubscribe --bind-to none -n 3".split(" ");
  const { status } = spawnSync("mpirun", [...launch, resolve(process.argv[2], "tessera"), ...job], {
    cwd: folder,
  });
  assert.equal(status, 0);
  return onPage("ranks.json", async (page) => {
    await expectText(page, "#row-names", "rank 2 cpu", "rank 0 to 1");
    await page.locator("#search").fill("gemm");
    await expectLitUp(page, 64);
  });
});

test("names that look like HTML show as text", () => {
  run("markup_program", "", { TESSERA_TRACE: "markup.json" });
  return onPage("markup.json", async (page) => {
    await expectText(page, "#findings .warning", "'<b>bold</b>', threw '<!--<script>'");
    await expectText(page, "#codelets", "<img src=x onerror=alert(1)>", "<b>bold</b>");
    await page.locator("#search").fill("</script>");
    await page.keyboard.press("Enter");
    await expectText(page, "#details", "</script><script>alert(2)</script>", '&amp; "é" \\');
    await page.locator("#search").fill("failed");
    await page.keyboard.press("Enter");
    await expectText(page, "#details", "<b>bold</b>", "<!--<script>");
    await page.locator("#search").fill("cancelled");
    await expectLitUp(page, 1);
    assert.equal(await page.locator("img, #codelets b, #details b").count(), 0);
  });
});

test("a narrow, dense window fits the page, and follows the colour scheme", () =>
  onPage(
    "qr.json",
    async (page) => {
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380);
      const { width } = await boxOf(page, "#timeline");
      assert.equal(Number(await page.locator("#timeline").getAttribute("width")), 2 * width);
      const light = await pictureOf(page, "#timeline");
      await page.emulateMedia({ colorScheme: "dark" });
      await nextFrame(page);
      assert.notEqual(await pictureOf(page, "#timeline"), light);
    },
    { viewport: { width: 380, height: 700 }, deviceScaleFactor: 2, colorScheme: "light" },
  ));

test("a trace of the first version opens, whole or cut off before its first task", async () => {
  const text = readFileSync(new URL("../../../tests/trace/version_1.json", import.meta.url), "utf8");
  writeFileSync(join(folder, "whole.json"), text);
  await onPage("whole.json", (page) => expectText(page, "#row-names", "gpu 0", "host to gpu 0"));
  writeFileSync(join(folder, "cut.json"), text.slice(0, text.indexOf('"runtime"')));
  await onPage("cut.json", (page) => expectText(page, "#findings", "ends early", "No worker ran a task"));
});
