import { expect } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../time";
import {
	expectNoRequests,
	expectPushTitles,
	expectSingleResume,
	WAITING_RESUMED_FINISHED,
} from "../support/assertions";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";
import { anthropic, createHttpError } from "../support/wire";

scenario("a 5-hour limit is shown, waited for in real time, and resumed once", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	expect(omp.widget).toMatch(/^⏸ Claude 5 Hour limit · resuming in \w+ \(.*\d\d:\d\d\) · \/auto-resume cancel$/);
	testEnv.advanceClockTo(reset - 5 * SECOND);
	await expectSingleResume(api, omp, reset);
	expect(api.rejected).toHaveLength(1);
	expect(api.succeeded[0].body).toContain(TASK);
	const { messages } = await omp.call({ type: "get_messages" });
	const sent = messages.findLast(message => message.role === "user");
	expect(sent).toMatchObject({ attribution: "agent", content: [{ text: "continue" }] });
	expect(await omp.command("log")).toMatch(/limit reached.*Attempting to resume.*Resumed after/s);
});

scenario(
	"with both windows exhausted it waits for the later, and ignores another model's cap",
	async (testEnv, api) => {
		api.limit(2 * HOUR);
		api.limit(90 * HOUR, { window: "opus" });
		const { omp, reset } = await testEnv.startBlockedSession(50 * HOUR, { window: "7d" });
		expect(omp.widget).toMatch(/Claude 7 Day limit · resuming in 2d2h \(\w{3} \d\d:\d\d\)/);
		testEnv.advanceClockTo(reset);
		await expectSingleResume(api, omp, reset);
		expect(api.rejected).toHaveLength(1);
	},
);

scenario(
	"the weekly cap of the model in use is waited for",
	{ model: "anthropic/claude-opus-4-5" },
	async (testEnv, api) => {
		api.sendsRetryAfter = false;
		const { omp, reset } = await testEnv.startBlockedSession(30 * HOUR, { window: "opus" });
		expect(omp.widget).toContain("Claude 7 Day (Opus) limit");
		testEnv.advanceClockTo(reset);
		await expectSingleResume(api, omp, reset);
	},
);

scenario("a wait keeps its length when the clock is set back", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR + 7000);
	testEnv.setClientClockOffset(-2 * HOUR);
	await waitUntil(async () => /clock was set back/.test(await omp.command("log")));
	api.offsetMs = reset - Date.now();
	testEnv.setClientClockOffset(api.offsetMs - 2 * HOUR);
	await expectSingleResume(api, omp, reset);
});

scenario("a limit that truncates a response resumes", async (testEnv, api) => {
	api.intercept = () => anthropic.createResponse(["First I will"], { streamError: true });
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	api.intercept = () => {};
	api.requests = [];
	testEnv.advanceClockTo(reset);
	await expectSingleResume(api, omp, reset);
});

scenario(
	"it resumes with omp's retries off, and sends the configured message",
	{ retry: { enabled: false }, settings: { MESSAGE: "/go on $(now)" } },
	async (testEnv, api) => {
		const { omp, reset } = await testEnv.startBlockedSession(HOUR);
		testEnv.advanceClockTo(reset);
		await expectSingleResume(api, omp, reset);
		expect(api.succeeded[0].body).toContain("/go on $(now)");
	},
);

scenario("a late reset, then an outage, only delay the resume", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR, { lateMs: 15 * MINUTE });
	testEnv.advanceClockTo(reset);
	await waitUntil(() => api.rejected.length === 2 && /retrying/.test(omp.widget));
	api.intercept = () => createHttpError(529, "Overloaded", { "retry-after": "120" });
	testEnv.advanceClock(16 * MINUTE);
	await waitUntil(async () => /HTTP 529, on attempt \d\. Retrying/.test(await omp.command("log")));
	api.intercept = () => {};
	testEnv.advanceClock(3 * MINUTE);
	await expectSingleResume(api, omp, reset + 15 * MINUTE);
	await expectPushTitles(api, WAITING_RESUMED_FINISHED);
});

for (const [name, usage] of [
	["throttled", () => createHttpError(429, "Slow down")],
	["malformed", () => Response.json({ five_hour: { utilization: "much", resets_at: [] }, limits: 7 })],
]) {
	scenario(`with a ${name} report it uses retry-after, and says so`, async (testEnv, api) => {
		api.interceptUsage = usage;
		const { omp, reset } = await testEnv.startBlockedSession(HOUR);
		expect(await omp.waitForToast(/limit reached/)).toContain("The usage report did not confirm it");
		expect(await omp.command("status")).toContain("Usage report: unreadable");
		testEnv.advanceClockTo(reset);
		await expectSingleResume(api, omp, reset);
	});
}

scenario("with no report and no retry-after, it confirms later", async (testEnv, api) => {
	api.sendsRetryAfter = false;
	api.interceptUsage = () => createHttpError(429, "Slow down");
	const omp = await testEnv.startRpc();
	const reset = api.limit(2 * HOUR);
	omp.prompt(TASK);
	await omp.waitForToast(/unreadable.*every 15 minutes/);
	api.interceptUsage = () => {};
	testEnv.advanceClock(6 * MINUTE);
	await omp.waitForToast(/The wait for the Claude 5 Hour limit is due to end/);
	testEnv.advanceClockTo(reset);
	await expectSingleResume(api, omp, reset);
});

scenario("an unrelated error is not retried, even while a window is exhausted", async (testEnv, api) => {
	const omp = await testEnv.startRpc();
	api.limit(HOUR);
	api.intercept = () => createHttpError(400, "messages.1: unexpected role");
	omp.prompt(TASK);
	await waitUntil(async () => /HTTP 400, which is not retryable/.test(await omp.command("log")));
	await expectNoRequests(testEnv);
});

scenario("a 429 that no reset resolves is not retried, and its reason is shown", async (testEnv, api) => {
	const omp = await testEnv.startRpc();
	api.intercept = () => createHttpError(429, "Usage credits are required for long context requests.");
	omp.prompt(TASK);
	await omp.waitForToast(/Usage credits are required/);
	await expectNoRequests(testEnv);
});

for (const [name, endWait] of [
	["/auto-resume cancel", omp => omp.command("cancel")],
	["/auto-resume off", omp => omp.command("off")],
	["a new session", omp => omp.call({ type: "new_session" })],
	[
		"a new branch",
		async omp => {
			const { messages } = await omp.call({ type: "get_branch_messages" });
			await omp.call({ type: "branch", entryId: messages[0].entryId });
		},
	],
	[
		"the user's own prompt",
		async (omp, api) => {
			api.lift();
			omp.prompt("Something else");
			await waitUntil(() => api.succeeded.length);
		},
	],
]) {
	scenario(`${name} ends the wait`, async (testEnv, api) => {
		const { omp } = await testEnv.startBlockedSession(HOUR);
		await endWait(omp, api);
		await waitUntil(() => !omp.widget);
		await expectNoRequests(testEnv);
	});
}

scenario("/auto-resume now makes an attempt at once, and waits again if it fails", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	await omp.command("now");
	await omp.waitForToast(/still rejects requests\. Waiting until/);
	expect(api.rejected).toHaveLength(2);
	testEnv.advanceClockTo(reset);
	await expectSingleResume(api, omp, reset);
});

scenario(
	"status shows the usage report, and an invalid setting is reported once",
	{ settings: { IDLE_SECONDS: "soon" } },
	async testEnv => {
		const omp = await testEnv.startRpc();
		await omp.waitForToast(/idleSeconds \(from OMP_AUTO_RESUME_IDLE_SECONDS\) is "soon", but accepts a number from 0/);
		expect(omp.toasts).toHaveLength(1);
		expect(await omp.command("status")).toMatch(/on\..*readable.*Claude 5 Hour: 12% used, resets.*7 Day: 31%/s);
		expect(await omp.command("log")).toContain("idleSeconds");
		expect(await omp.command("now")).toContain("Nothing is waiting");
		expect(await omp.command("what")).toContain("status|now|cancel|on|off|log");
	},
);

scenario("--no-auto-resume turns it off until /auto-resume on", async (testEnv, api) => {
	const omp = await testEnv.startRpc("--no-auto-resume");
	api.limit(HOUR);
	omp.prompt(TASK);
	await waitUntil(async () => /auto-resume is off/.test(await omp.command("log")));
	expect(api.pushes).toEqual([]);
	await omp.waitForIdle();
	await omp.command("on");
	omp.prompt(TASK);
	await omp.waitForCountdown();
});

scenario(
	"maxResumes stops consecutive resumes, and a message from the user resets it",
	{ settings: { MAX_RESUMES: 1 } },
	async (testEnv, api) => {
		const { omp, reset } = await testEnv.startBlockedSession(HOUR);
		api.reply = () => {
			api.limit(HOUR);
			return [{ tool: "write", input: { path: "step.txt", content: "one" } }];
		};
		testEnv.advanceClockTo(reset);
		await omp.waitForToast(/Not waiting: maxResumes \(1\)/);
		await omp.waitForIdle();
		omp.prompt("Go on");
		await omp.waitForCountdown();
	},
);

scenario("a large context is mentioned in the toast", async (testEnv, api) => {
	const omp = await testEnv.startRpc();
	api.reply = () => {
		api.limit(HOUR);
		return anthropic.createResponse([{ tool: "write", input: { path: "a.txt", content: "a" } }], { tokens: 120_000 });
	};
	omp.prompt(TASK);
	expect(await omp.waitForToast(/limit reached/)).toMatch(/re-read about 12\dK tokens/);
});

scenario("loaded twice, it still sends once", async (testEnv, api) => {
	const copy = testEnv.copyExtension();
	const { omp, reset } = await testEnv.startBlockedSession(HOUR, {}, ["-e", copy]);
	expect(await omp.command("status")).toContain("resuming in");
	testEnv.advanceClockTo(reset);
	await expectSingleResume(api, omp, reset);
	expect(omp.toasts.filter(text => /limit reached/.test(text))).toHaveLength(1);
});

scenario("while omp is idle it sets no timer and makes no usage request", async (testEnv, api) => {
	const spy = `import { appendFileSync } from "node:fs";
	for (const name of ["setTimeout", "setInterval"]) {
		const real = globalThis[name];
		globalThis[name] = (...args) => {
			if (new Error().stack.includes("/extension/")) appendFileSync(process.env.HOME + "/timers", "x");
			return real(...args);
		};
	}`;
	testEnv.omp.splice(1, 0, "--preload", testEnv.write("spy.ts", spy));
	// Ticks go on until a pending push is delivered. If they never stop, this times out.
	const waitForLastTimer = () =>
		waitUntil(async () => {
			const timerCount = testEnv.read("timers").length;
			await waitForTicks();
			return testEnv.read("timers").length === timerCount && timerCount;
		});
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await waitUntil(() => api.succeeded.length);
	await omp.waitForIdle();
	await waitUntil(async () => (await testEnv.listSessions())[0].state === "idle");
	const timerCountAfterRun = await waitForLastTimer();
	expect(testEnv.read(`${testEnv.store}/usage.json`)).toBe("");

	api.limit(HOUR);
	omp.prompt(TASK);
	await omp.waitForCountdown();
	await omp.command("cancel");
	expect(await waitForLastTimer()).toBeGreaterThan(timerCountAfterRun);
});

scenario("a hidden note that omp keeps for the next prompt does not delay the resume", async (testEnv, api) => {
	let reset = 0;
	api.reply = () => {
		if (reset) return ["DONE"];
		reset = api.limit(HOUR);
		return [{ tool: "todo", input: { op: "done", task: "No such task" } }];
	};
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await omp.waitForCountdown();
	testEnv.advanceClockTo(reset);
	await omp.waitForToast(/Resumed after/);
});

scenario(
	"a compaction in progress at the reset postpones the resume",
	{ config: { compaction: { methodOrder: ["soft"], keepRecentTokens: 10 } } },
	async (testEnv, api) => {
		const omp = await testEnv.startRpc();
		omp.prompt("First step. ".repeat(200));
		await waitUntil(() => api.succeeded.length);
		await omp.waitForIdle();
		const reset = api.limit(HOUR);
		omp.prompt(TASK.repeat(50));
		await omp.waitForCountdown();

		const summary = Promise.withResolvers();
		const summaryRequested = Promise.withResolvers();
		api.intercept = request => (request.byAgent ? undefined : (summaryRequested.resolve() ?? summary.promise));
		omp.send({ type: "compact" });
		await summaryRequested.promise;
		testEnv.advanceClockTo(reset + MINUTE);
		await waitUntil(() => omp.widget?.includes("once omp is idle"));
		await waitForTicks();
		expect(api.succeeded).toHaveLength(1);
		summary.resolve(["A summary."]);
		await omp.waitForToast(/Resumed after/);
		expect(api.succeeded[1].body).toContain("A summary.");
	},
);
