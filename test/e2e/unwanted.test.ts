// Cases in which no resume may be sent.

import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import { expectNoRequests, expectSingleResume } from "../support/assertions";
import { countMessages, createOverloadError, failAttempts } from "../support/attempts";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";
import { anthropic } from "../support/wire";

const inTerminal = { needs: [TMUX], settings: { IDLE_SECONDS: 5 } };

async function startBlockedTui(testEnv) {
	const tui = await testEnv.startTui();
	const reset = testEnv.api.limit(2 * HOUR);
	await tui.submit(TASK);
	await tui.waitForText(/resuming in/);
	return { tui, reset };
}

scenario("nothing is sent while the user writes in $EDITOR", inTerminal, async (testEnv, api) => {
	const script =
		'echo open > "$HOME/editor"; until [ -e "$HOME/saved" ]; do sleep 0.2; done; echo "a long thought" > "$1"';
	testEnv.env.EDITOR = testEnv.writeExecutable("editor", script);
	const { tui, reset } = await startBlockedTui(testEnv);
	tui.press("C-g");
	await waitUntil(() => testEnv.read("editor"));
	testEnv.advanceClockTo(reset + 10 * MINUTE);
	await waitForTicks();
	expect(api.succeeded).toEqual([]);
	testEnv.write("saved", "");
	await tui.waitForText(/a long thought/);
	expect(await tui.waitForText(/Resumed after/)).toContain("a long thought");
	expect(api.succeeded).toHaveLength(1);
});

scenario("a prompt that is scheduled for the reset is the resume", inTerminal, async (testEnv, api) => {
	const { tui, reset } = await startBlockedTui(testEnv);
	await tui.submit("/schedule reset Do the indexes instead");
	await tui.waitForText(/Scheduled prompt #1/);
	testEnv.advanceClockTo(reset + 1000);
	await tui.waitForText(/postponed for your scheduled prompt/);
	expect(api.succeeded).toEqual([]);
	testEnv.advanceClock(MINUTE);
	await tui.waitForText(/Resumed after/);
	await expectNoRequests(testEnv);
	expect(api.succeeded).toHaveLength(1);
	expect(api.succeeded[0].body).toContain("Do the indexes instead");
	expect(countMessages(api.succeeded[0], "continue")).toBe(0);
});

scenario(
	"an attempt inside omp's own retries stays visible, and a cancel stops it",
	{ retry: { maxDelayMs: 5 * MINUTE, baseDelayMs: 4000, maxRetries: 10 } },
	async (testEnv, api) => {
		const { omp, reset } = await testEnv.startBlockedSession(HOUR);
		const countRetries = () => omp.frames.filter(frame => frame.type === "auto_retry_start").length;
		const retryCount = countRetries();
		api.intercept = () =>
			Response.json({ error: { type: "overloaded_error", message: "Overloaded" } }, { status: 529 });
		testEnv.advanceClockTo(reset);
		await waitUntil(() => countRetries() > retryCount);
		expect(omp.widget).toContain("/auto-resume cancel");
		expect(await testEnv.runCli("cancel", "--all")).toMatchObject({
			code: 0,
			stdout: expect.stringContaining("Cancelled."),
		});
		api.intercept = () => {};
		expect(await omp.call({ type: "get_state" })).toMatchObject({ isStreaming: false });
		await expectNoRequests(testEnv);
		await waitForTicks();
		expect(api.succeeded).toEqual([]);
	},
);

scenario(
	"a cancel also stops a message that is queued behind omp's own wait",
	{ retry: { waitForUsageReset: true } },
	async (testEnv, api) => {
		const omp = await testEnv.startRpc();
		api.limit(HOUR);
		omp.prompt(TASK);
		await omp.waitForToast(/omp is waiting for it/);
		await omp.call({ type: "follow_up", message: "Then the indexes" });
		const stdout = expect.stringContaining('not sent: "Then the indexes"');
		expect(await testEnv.runCli("cancel", "--all")).toMatchObject({ code: 0, stdout });
		await omp.waitForToast(/not sent: "Then the indexes"/);
		await expectNoRequests(testEnv);
		expect(api.requests).toHaveLength(1);
	},
);

scenario("a cancel holds when a live session's socket is missing", async (testEnv, api) => {
	const { omp } = await testEnv.startBlockedSession(HOUR);
	const sockets = readdirSync(testEnv.home, { recursive: true, withFileTypes: true }).filter(
		entry => entry.isSocket() && entry.parentPath.includes("auto-resume"),
	);
	expect(sockets).toHaveLength(1);
	// omp recreates its socket within a tick, so it is removed repeatedly.
	const remover = setInterval(() => rmSync(join(sockets[0].parentPath, sockets[0].name), { force: true }), 5);
	const { code } = await testEnv.runCli("cancel", "--all").finally(() => clearInterval(remover));
	expect(code).toBe(0);
	await omp.waitForToast(/you cancelled it/);
	await expectNoRequests(testEnv);
	expect(api.succeeded).toEqual([]);
});

/** Makes the agent's first tool call fail, and starts a limit right after it. */
function failJustBeforeLimit(api) {
	api.reply = () => {
		api.reply = () => ["DONE"];
		api.limit(HOUR, { lateMs: 55 * MINUTE });
		return [{ tool: "bash", input: { command: 'echo ran >> "$HOME/runs"; exit 1' } }];
	};
}

scenario(
	"after four failed attempts the model reads continue once, and no command is run again",
	async (testEnv, api) => {
		failJustBeforeLimit(api);
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await omp.waitForCountdown();
		api.requests = [];
		testEnv.advanceClock(46 * MINUTE);
		await failAttempts(testEnv, omp, 4);
		expect(api.rejected.length).toBeGreaterThanOrEqual(4);
		testEnv.advanceClock(15 * MINUTE);
		await expectSingleResume(api, omp, 0);
		expect(countMessages(api.succeeded[0], "continue")).toBe(1);
		expect(testEnv.read("runs")).toBe("ran\n");
	},
);

scenario("in omp -p too, the model reads continue once, and no command is run again", async (testEnv, api) => {
	failJustBeforeLimit(api);
	const omp = testEnv.startPrintMode(TASK);
	await waitUntil(() => omp.stderr.includes("limit reached"));
	testEnv.advanceClock(61 * MINUTE);
	await waitUntil(() => api.rejected.length >= 4);
	testEnv.advanceClock(HOUR);
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
	expect(countMessages(api.succeeded[1], "continue")).toBe(1);
	expect(testEnv.read("runs")).toBe("ran\n");
});

scenario("omp -p waits for a weekly limit only if maxWaitHours is set", async (testEnv, api) => {
	const reset = api.limit(50 * HOUR, { window: "7d" });
	expect(await testEnv.startPrintMode(TASK).done).toMatchObject({
		code: 1,
		stderr: expect.stringContaining("maxWaitHours (6)"),
	});

	testEnv.env.OMP_AUTO_RESUME_MAX_WAIT_HOURS = "60";
	const omp = testEnv.startPrintMode(TASK);
	await waitUntil(() => omp.stderr.includes("Resuming at"));
	testEnv.advanceClockTo(reset);
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
});

scenario("omp -p fails on an outage at its first request, and resumes after a later one", async (testEnv, api) => {
	api.intercept = createOverloadError;
	expect(await testEnv.startPrintMode(TASK).done).toMatchObject({
		code: 1,
		stderr: expect.stringContaining("Overloaded"),
	});

	api.intercept = () => {
		api.intercept = createOverloadError;
		return anthropic.createResponse([{ tool: "write", input: { path: "a.txt", content: "a" } }]);
	};
	const omp = testEnv.startPrintMode(TASK);
	await waitUntil(() => omp.stderr.includes("outage. Retrying"));
	api.intercept = () => {};
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
});
