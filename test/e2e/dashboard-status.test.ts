import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { DAY, formatTime, HOUR, MINUTE } from "../../time";
import { getButton, getCard, startDashboard, waitForHeadline, waitForToast, withPage } from "../support/dashboard";
import { TASK } from "../support/environment";
import { createActivity, createMessageLine, STOP, writeRecord, writeSessionFile } from "../support/fixtures";
import { createBashCall, listRunningOmps } from "../support/launching";
import { scenario } from "../support/scenario";
import { CHROMIUM } from "../support/tools";
import { waitUntil } from "../support/wait";

const IN_BROWSER = { needs: [CHROMIUM] };
const getBarTitles = page => page.locator(".bar").evaluateAll(bars => bars.map(bar => bar.title));

scenario(
	"a kill during an approval gets no false time, and stays on the timeline",
	IN_BROWSER,
	async (testEnv, api) => {
		api.reply = () => [createBashCall("npm run migrate")];
		const omp = await testEnv.startRpc("--approval-mode", "always-ask");
		omp.prompt(TASK);
		await withPage((await startDashboard(testEnv)).url, async page => {
			const card = getCard(page, "project");
			await card.getByText("needs your approval").waitFor();
			testEnv.advanceClock(9 * HOUR);
			const lastSeenAt = api.now();
			await waitUntil(async () => (await listRunningOmps(testEnv))[0].updatedAt >= lastSeenAt);
			await omp.kill();
			testEnv.advanceClock(2 * HOUR);
			await card.getByText("cut off").waitFor();
			const killedAt = Date.parse((await testEnv.listSessions())[0].outcome.at);
			expect(killedAt).toBeGreaterThanOrEqual(lastSeenAt);
			expect(await card.locator("time").textContent()).toBe(`after ${formatTime(killedAt, api.now())}`);
			expect((await testEnv.runCli("status")).stdout).toMatch(/cut off +after /);

			await getButton(card, "Leave it stopped").click();
			await waitForHeadline(page, "1 cancelled");
			expect((await getBarTitles(page)).at(-1)).toMatch(/^stopped at an unknown time after /);
			const events = await page.locator(".events").textContent();
			expect(events).toMatch(/You left the unfinished work stopped.*omp was last seen running/);
			expect(events).not.toContain("Wait ended");
		});
	},
);

scenario("the headline counts as done only the runs that finished", IN_BROWSER, async testEnv => {
	const workingSince = Date.now() - 40 * MINUTE;
	const activities = {
		a: createActivity("idle"),
		b: createActivity("idle"),
		c: createActivity("idle", { code: "cancelled", by: "command" }),
		d: createActivity("idle", { code: "finished", text: "Done." }),
		e: { ...createActivity("working", undefined, workingSince), updatedAt: Date.now() },
	};
	for (const [name, activity] of Object.entries(activities)) writeRecord(testEnv.store, { name, ...activity }, true);
	await withPage((await startDashboard(testEnv)).url, async page => {
		await waitForHeadline(page, "1 working · 1 done · 1 cancelled · 2 idle");
		expect(await page.getByRole("region", { name: "Done" }).getByRole("article").count()).toBe(1);
		expect(await getCard(page, "e").locator("time").textContent()).toBe(
			`since ${formatTime(workingSince, Date.now())}`,
		);
	});
	expect((await testEnv.runCli("status")).stdout).toMatch(
		/^Nothing needs you, 1 working, 1 finished, 1 cancelled, 2 idle/,
	);
});

scenario(
	"a stalled session needs the user, says what it is stuck on, and can be stopped",
	IN_BROWSER,
	async testEnv => {
		const entry = { at: Date.now(), decision: { code: "stalled", on: "tool", minutes: 30, text: "bash: npm test" } };
		const stall = { entry, since: entry.at - 30 * MINUTE };
		const launch = { name: "project", args: [], extra: [] };
		writeRecord(testEnv.store, { ...createActivity("working"), stall, launch }, true);
		await withPage((await startDashboard(testEnv)).url, async page => {
			await waitForHeadline(page, "1 needs you");
			const card = getCard(page, "project");
			await card.getByText("has produced no output: bash: npm test").waitFor();
			expect(await card.locator("time").textContent()).toBe(`since ${formatTime(stall.since, Date.now())}`);
			expect(await getButton(card, "Stop").count()).toBe(1);
		});
	},
);

const BLOCKING_EXTENSION = `
import { existsSync } from "node:fs";
export default pi => pi.registerCommand("block", {
	handler: () => { while (!existsSync(process.env.HOME + "/unblock")) Bun.sleepSync(50); },
});`;

scenario(
	"an open page follows a blocked event loop, and drops an error that no longer applies",
	IN_BROWSER,
	async (testEnv, api) => {
		testEnv.write(".omp/agent/extensions/block.ts", BLOCKING_EXTENSION);
		const { omp, reset } = await testEnv.startBlockedSession(HOUR);
		await withPage((await startDashboard(testEnv)).url, async page => {
			const card = getCard(page, "project");
			await card.getByRole("timer").waitFor();
			omp.prompt("/block");
			await card.getByText("suspended or does not respond").waitFor();
			expect((await testEnv.runCli("status")).stdout).toMatch(/project +suspended/);
			testEnv.write("unblock", "");

			await getButton(page, "Resume all").click();
			await waitForToast(page, "0 of 1 resumed");
			testEnv.advanceClockTo(reset + MINUTE);
			await waitForHeadline(page, "1 done");
			await page.getByText("0 of 1 resumed").waitFor({ state: "detached" });
			expect(api.succeeded).toHaveLength(1);
		});
	},
);

scenario("the card of a stopped session changes with the time alone, as status does", IN_BROWSER, async testEnv => {
	const file = writeSessionFile(join(testEnv.home, "s.jsonl"), 2);
	const wait = { stop: STOP, stage: "waiting", dueAt: Date.now() + HOUR, subagents: 0 };
	writeRecord(testEnv.store, { file, wait, launch: { name: "project", args: [], extra: [] } });
	await withPage((await startDashboard(testEnv)).url, async page => {
		const card = getCard(page, "project");
		await card.getByText("limit, due at").waitFor();
		testEnv.advanceClock(2 * HOUR);
		await card.getByText("which was due at").waitFor();
		testEnv.advanceClock(DAY);
		const [{ outcome }] = await testEnv.listSessions();
		expect(outcome.text).toContain("&& omp-auto-resume resume");
		await card.getByText(outcome.text).waitFor();
	});
});

const ANSWER = `## Summary

Renamed **three** columns in \`ledger.ts\`:

- total
- tax

| Test | Result |
| --- | --- |
| unit | passed |

\`\`\`sh
npm test <x>
\`\`\`

<img src=x onerror=alert(1)>

[Docs](https://example.test/docs) [Run](javascript:alert(1)) ![Chart](https://example.test/chart.png)`;

scenario("answers are rendered as Markdown, in which HTML stays text and nothing loads", IN_BROWSER, async testEnv => {
	const file = writeSessionFile(join(testEnv.home, "s.jsonl"), 1, () => "Keep **this** as typed");
	appendFileSync(file, createMessageLine(1, ANSWER));
	const finished = { code: "finished", text: ANSWER.replace(/\s+/g, " ") };
	writeRecord(testEnv.store, { name: "done", file, ...createActivity("idle", finished) }, true);
	writeRecord(testEnv.store, { name: "busy", file, ...createActivity("working") }, true);
	await withPage((await startDashboard(testEnv)).url, async page => {
		await getCard(page, "done").locator("strong", { hasText: "three" }).waitFor();
		for (const preview of [getCard(page, "busy").locator(".assistant"), page.locator(".events")]) {
			expect(await preview.textContent()).toMatch(/Summary\sRenamed three columns in ledger\.ts/);
		}
		expect(await page.locator(".events").textContent()).not.toMatch(/[|`]/);
		await getButton(getCard(page, "done"), "Open").click();
		const log = page.getByRole("log");
		await waitUntil(async () => (await log.locator("td").count()) === 2);
		expect(await log.locator("pre").textContent()).toBe("npm test <x>");
		expect(await log.textContent()).toMatch(/Keep \*\*this\*\* as typed.*<img src=x onerror=alert\(1\)>/s);
		expect(await log.locator("img").count()).toBe(0);
		expect(await log.locator("a").evaluateAll(links => links.map(link => link.href))).toEqual([
			"https://example.test/docs",
			"https://example.test/chart.png",
		]);
	});
});
