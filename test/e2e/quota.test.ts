import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import { expectNoRequests, expectSingleResume } from "../support/assertions";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";
import { anthropic, createHttpError, createUtilizationHeaders } from "../support/wire";

scenario("a constant utilization of 84% triggers no attempt, and a drop does", async (testEnv, api) => {
	const { omp } = await testEnv.startBlockedSession(50 * HOUR, { window: "7d", percent: 84 });
	const before = api.usageRequests.length;
	testEnv.advanceClock(6 * MINUTE);
	await waitUntil(() => api.usageRequests.length > before);
	await waitForTicks();
	expect(api.requests).toHaveLength(1);
	api.lift();
	testEnv.advanceClock(6 * MINUTE);
	await expectSingleResume(api, omp, 0);
});

scenario("a credential added during the wait is used before the next usage report", async (testEnv, api) => {
	const { omp } = await testEnv.startBlockedSession(50 * HOUR, { window: "7d" });
	testEnv.logIn("b");
	await expectSingleResume(api, omp, 0);
	expect(api.succeeded[0].login).toBe("b");
});

scenario(
	"with several accounts exhausted, it resumes at the earliest reset",
	{ logins: ["a", "b", "c"] },
	async (testEnv, api) => {
		api.limit(50 * HOUR, { window: "7d", login: "a" });
		api.limit(3 * HOUR, { login: "c" });
		const { omp, reset } = await testEnv.startBlockedSession(HOUR, { login: "b" });
		expect(omp.widget).toContain("Claude 5 Hour limit (b@example.test)");
		expect(api.pushes.map(push => push.body).join()).not.toContain("example.test");
		testEnv.advanceClockTo(reset);
		await expectSingleResume(api, omp, reset);
		expect(api.succeeded[0].login).toBe("b");
	},
);

scenario("OpenAI Codex resumes at its reset", { model: "openai-codex/gpt-6.1-sol" }, async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(2 * HOUR + 25_000);
	expect(omp.widget).toContain("openai-codex 5 hours limit");
	const rejectedCount = api.rejected.length;
	testEnv.advanceClockTo(reset);
	await expectSingleResume(api, omp, reset);
	expect(api.rejected).toHaveLength(rejectedCount);
});

scenario(
	"Codex over a WebSocket: a handshake wakes no other session, and a limit resumes at its reset",
	{ model: "openai-codex/gpt-6.1-sol", config: { providers: { openaiWebsockets: "auto" } } },
	async (testEnv, api) => {
		const spendControl = { reached: true, individual_limit: { used: 9, limit: 9, reset_after_seconds: 480 * 3600 } };
		api.interceptUsage = payload => Response.json({ ...payload, spend_control: spendControl });
		const { omp, reset } = await testEnv.startBlockedSession(2 * HOUR + 25_000);
		// The workspace's spend cap does not gate a plan with windows of its own.
		expect(omp.widget).toMatch(/openai-codex 5 hours limit · resuming in 2h/);
		const other = await testEnv.startRpc();
		other.prompt("Say hello");
		await other.waitForCountdown();
		await other.command("cancel");
		const rejectedCount = api.rejected.length;
		await waitForTicks();
		expect(testEnv.read(`${testEnv.store}/served.json`)).toBe("");
		testEnv.advanceClockTo(reset);
		await expectSingleResume(api, omp, reset);
		expect(api.rejected).toHaveLength(rejectedCount);
		expect(new Set(api.requests.map(({ transport }) => transport))).toEqual(new Set(["websocket"]));
		const [request] = JSON.parse(testEnv.read(`${testEnv.store}/served.json`)).requests;
		expect(request.windowIds).toEqual(["openai-codex:primary", "openai-codex:secondary"]);
	},
);

const FABLE_SETUP = { model: "anthropic/claude-fable-5" };

/** Adds Claude's weekly cap on Fable to the usage report. The caller can change the `percent` of the result. */
function addFableCap(api, percent) {
	const resetsAt = new Date(api.now() + 50 * HOUR).toISOString();
	const cap = { kind: "weekly_scoped", percent, resets_at: resetsAt, scope: { model: { display_name: "Fable" } } };
	api.interceptUsage = payload => Response.json({ ...payload, limits: [cap] });
	return cap;
}

scenario(
	"the weekly cap on Fable is waited for, and its early reset is detected",
	FABLE_SETUP,
	async (testEnv, api) => {
		const cap = addFableCap(api, 100);
		api.intercept = () => (cap.percent === 100 ? anthropic.createLimitResponse(0) : undefined);
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await waitUntil(() => omp.widget?.includes("Claude 7 Day (Fable) limit · resuming in 2d"));
		cap.percent = 3;
		testEnv.advanceClock(6 * MINUTE);
		await expectSingleResume(api, omp, 0);
	},
);

scenario("an account with no usage report does not delay another", { logins: ["a", "b"] }, async (testEnv, api) => {
	api.interceptUsage = (_, login) => (login === "a" ? createHttpError(500, "Broken") : undefined);
	api.limit(70 * HOUR, { window: "7d", login: "a" });
	const { omp } = await testEnv.startBlockedSession(50 * HOUR, { window: "7d", login: "b" });
	expect(omp.widget).toContain("resuming in 2d2h");
	api.lift();
	testEnv.advanceClock(6 * MINUTE);
	await expectSingleResume(api, omp, 0);
});

scenario("a session retries once another succeeds on the same quota", async (testEnv, api) => {
	const { omp } = await testEnv.startBlockedSession(50 * HOUR, { window: "7d" });
	const other = await testEnv.startRpc("--model", "anthropic/claude-opus-4-5");
	api.lift();
	other.prompt("Say hello");
	await omp.waitForToast(/Resumed after/);
	expect(await omp.command("log")).toContain("Another session's request has succeeded");
});

scenario("waiting sessions share one report every 5 minutes or more, even while it fails", async (testEnv, api) => {
	const sessions = await Promise.all([testEnv.startRpc(), testEnv.startRpc(), testEnv.startRpc()]);
	api.limit(50 * HOUR, { window: "7d" });
	for (const omp of sessions) {
		omp.prompt(TASK);
		await omp.waitForCountdown();
	}
	const countReadsInHalfHour = async () => {
		const reads = new Set();
		for (let elapsedMinutes = 0; elapsedMinutes < 30; elapsedMinutes += 3) {
			const before = api.usageRequests.length;
			testEnv.advanceClock(3 * MINUTE);
			await waitForTicks();
			// One report takes omp up to three requests.
			expect(api.usageRequests.length - before).toBeLessThanOrEqual(3);
			if (api.usageRequests.length > before) reads.add(elapsedMinutes);
		}
		return reads.size;
	};
	await waitForTicks();
	const before = api.usageRequests.length;
	expect(await countReadsInHalfHour()).toBeGreaterThan(2);
	api.interceptUsage = () => createHttpError(429, "Slow down");
	expect(api.usageRequests.length - before).toBeLessThanOrEqual(6 * 3);
	const beforeFailing = api.usageRequests.length;
	await countReadsInHalfHour();
	expect(api.usageRequests.length - beforeFailing).toBeLessThanOrEqual(6);
});

const STEP = { tool: "write", input: { path: "step.txt", content: "one" } };
const PAUSE_SETUP = { settings: { PAUSE_AT_PERCENT: 90 } };

function setUpThreeTurns(api) {
	api.reply = () => (api.succeeded.length < 2 ? [STEP] : ["DONE"]);
	return api.limit(2 * HOUR, { percent: 92, rejectsRequests: false });
}

scenario("pauseAtPercent stops after the tool call, and resumes at the reset", PAUSE_SETUP, async (testEnv, api) => {
	const reset = setUpThreeTurns(api);
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await omp.waitForToast(/pause reached/);
	await waitUntil(() => omp.widget?.includes("Claude 5 Hour pause"));
	expect(testEnv.read("project/step.txt")).toBe("one");
	expect(api.requests).toHaveLength(1);
	testEnv.advanceClockTo(reset);
	await waitUntil(() => api.succeeded.length === 3);
	expect(api.succeeded[1].body).toContain("tool_result");
});

scenario(
	"pauseAtPercent counts the weekly cap on Fable before it is exhausted",
	{ ...PAUSE_SETUP, ...FABLE_SETUP },
	async (testEnv, api) => {
		addFableCap(api, 92);
		api.reply = () => [STEP];
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await omp.waitForToast(/Claude 7 Day \(Fable\) pause reached/);
		expect(api.requests).toHaveLength(1);
	},
);

scenario("/auto-resume now overrides the pause for that window", PAUSE_SETUP, async (testEnv, api) => {
	setUpThreeTurns(api);
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await omp.waitForToast(/pause reached/);
	await omp.command("now");
	await waitUntil(() => api.succeeded.length === 3);
	await expectNoRequests(testEnv);
});

scenario("omp -p pauses in place, on a response's headers alone", PAUSE_SETUP, async (testEnv, api) => {
	const reset = Math.ceil((api.now() + HOUR) / 1000);
	const headers = createUtilizationHeaders(0.95, reset * 1000);
	api.reply = () => [[STEP], anthropic.createResponse([STEP], { headers }), ["DONE"]][api.succeeded.length];
	const omp = testEnv.startPrintMode(TASK);
	await waitUntil(() => /pause reached/.test(omp.stderr));
	expect(api.requests).toHaveLength(2);
	testEnv.advanceClockTo(reset * 1000);
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
});

scenario(
	"a limit met while compacting an overflowed context resumes",
	{ config: { compaction: { methodOrder: ["soft"], keepRecentTokens: 10 } } },
	async (testEnv, api) => {
		const omp = await testEnv.startRpc();
		for (const prompt of ["First step. ".repeat(200), "Second step. ".repeat(200)]) {
			const before = api.succeeded.length;
			omp.prompt(prompt);
			await waitUntil(() => api.succeeded.length > before);
			await omp.waitForIdle();
		}
		const reset = api.limit(HOUR);
		const overflow = createHttpError.bind(null, 400, "prompt is too long: 250000 tokens > 200000 maximum");
		api.intercept = request => (request.byAgent && !request.body.includes("A summary.") ? overflow() : undefined);
		omp.prompt(TASK);
		await omp.waitForCountdown();
		testEnv.advanceClockTo(reset);
		await omp.waitForToast(/Resumed after/);
		expect(api.succeeded.at(-1).body).toContain("A summary.");
	},
);

scenario("an abort while the usage report is being read starts no pause", PAUSE_SETUP, async (testEnv, api) => {
	setUpThreeTurns(api);
	const [usageRequest, usageResponse] = [Promise.withResolvers(), Promise.withResolvers()];
	api.interceptUsage = () => usageRequest.resolve() ?? usageResponse.promise;
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await usageRequest.promise;
	omp.send({ type: "abort" });
	await waitForTicks();
	usageResponse.resolve();
	await omp.waitForIdle();
	await expectNoRequests(testEnv);
});
