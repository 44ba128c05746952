// Retryable failures other than a plain usage limit.

import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import {
	expectNoRequests,
	expectPushTitles,
	expectSingleResume,
	WAITING_RESUMED_FINISHED,
} from "../support/assertions";
import {
	addGateway,
	countMessages,
	createOverloadError,
	failAttempts,
	GATEWAY_SETUP,
	getTitles,
	startFailedSession,
} from "../support/attempts";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";
import { anthropic, createHttpError } from "../support/wire";

/** Ends the outage, and expects a resume within the maximum backoff interval. */
async function expectRecovery(testEnv, omp) {
	testEnv.api.intercept = () => {};
	testEnv.api.offline = false;
	testEnv.advanceClock(2 * MINUTE);
	await expectSingleResume(testEnv.api, omp, 0);
	expect(testEnv.api.succeeded[0].body).toContain(TASK);
	expect(countMessages(testEnv.api.succeeded[0], "continue")).toBe(1);
	await expectPushTitles(testEnv.api, WAITING_RESUMED_FINISHED);
}

scenario("it resumes after 20 minutes of overload, with one notification", async (testEnv, api) => {
	api.intercept = createOverloadError;
	const omp = await startFailedSession(testEnv);
	await omp.waitForToast(/anthropic outage\. Retrying until it is over/);
	await failAttempts(testEnv, omp, 4, 5 * MINUTE);
	await expectRecovery(testEnv, omp);
});

scenario("it resumes after an overload that truncates the response", async (testEnv, api) => {
	const streamError = { type: "overloaded_error", message: "Overloaded" };
	api.intercept = () => anthropic.createResponse(["First I will"], { streamError });
	const omp = await startFailedSession(testEnv);
	expect(omp.widget).toContain("outage");
	api.intercept = () => {};
	testEnv.advanceClock(2 * MINUTE);
	await waitUntil(async () => (await omp.call({ type: "get_last_assistant_text" })).text === "DONE");
	await waitUntil(() => !omp.widget);
	await expectNoRequests(testEnv);
});

// Even with its retries off, omp takes about a minute to give up on a connection.
scenario("it resumes after a network outage", { retry: { enabled: false } }, async (testEnv, api) => {
	api.offline = true;
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await waitUntil(() => omp.widget?.includes("anthropic outage"));
	await expectRecovery(testEnv, omp);
});

scenario("an outage is given up after outageHours", { settings: { OUTAGE_HOURS: 1 } }, async (testEnv, api) => {
	api.intercept = createOverloadError;
	const omp = await startFailedSession(testEnv);
	await failAttempts(testEnv, omp, 3);
	expect(omp.widget).toContain("outage");
	await failAttempts(testEnv, omp, 2);
	await omp.waitForToast(/Gave up on the anthropic outage after 1 hour of failed attempts.*HTTP 529/);
	await expectPushTitles(api, ["omp is waiting", "omp needs you"]);
	await expectNoRequests(testEnv);
});

const createGatewayError = (status, message, seconds) =>
	Response.json({ error: { message } }, { status, headers: { "retry-after": String(seconds) } });

scenario(
	"a gateway's 429 with custom wording is retried after its retry-after",
	GATEWAY_SETUP,
	async (testEnv, api) => {
		addGateway(testEnv);
		api.intercept = () => createGatewayError(429, "every account is resting", 5400);
		const omp = await startFailedSession(testEnv);
		expect(omp.widget).toMatch(/resuming in 1h(29|30)m/);
		const rejectedCount = api.rejected.length;
		testEnv.advanceClock(89 * MINUTE);
		await waitForTicks();
		expect(api.rejected).toHaveLength(rejectedCount);
		await expectRecovery(testEnv, omp);
	},
);

scenario(
	"it resumes after two hours of a gateway's 503s with a short retry-after",
	GATEWAY_SETUP,
	async (testEnv, api) => {
		addGateway(testEnv);
		api.intercept = () => createGatewayError(503, "no account is available", 60);
		const omp = await startFailedSession(testEnv);
		await failAttempts(testEnv, omp, 8);
		await expectRecovery(testEnv, omp);
	},
);

scenario("a reset that is named only in prose is polled for every 15 minutes", GATEWAY_SETUP, async (testEnv, api) => {
	addGateway(testEnv);
	api.intercept = () => createHttpError(429, "Usage limit reached. Your quota comes back at teatime.");
	const omp = await startFailedSession(testEnv);
	await omp.waitForToast(/No reset is stated and there is no usage report\. Retrying every 15 minutes/);
	await failAttempts(testEnv, omp, 2, 16 * MINUTE);
	expect(omp.widget).toMatch(/in 1[45]m/);
	api.intercept = () => {};
	testEnv.advanceClock(14 * MINUTE);
	await expectRecovery(testEnv, omp);
});

scenario("a background job's turn that fails on another error does not end the wait", async (testEnv, api) => {
	let reset = 0;
	api.reply = () => {
		if (reset) return ["DONE"];
		reset = api.limit(2 * HOUR);
		const command = 'until [ -e "$HOME/go" ]; do sleep 0.2; done; echo built';
		return [{ tool: "bash", input: { command, timeout: 0 } }];
	};
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	// A message during a command moves that command to the background.
	await waitUntil(() => omp.frames.some(frame => frame.type === "tool_execution_start"));
	await omp.call({ type: "steer", message: "Go on meanwhile" });
	await omp.waitForToast(/limit reached/);
	api.intercept = () => createHttpError(400, "messages.1: unexpected role");
	testEnv.write("go", "");
	await waitUntil(() => api.rejected.some(request => request.status === 400));
	await waitForTicks();
	expect(omp.widget).toContain("resuming in");
	api.intercept = () => {};
	api.requests = [];
	testEnv.advanceClockTo(reset);
	await expectSingleResume(api, omp, reset);
});

scenario("an outage that returns within the hour is notified again", async (testEnv, api) => {
	const omp = await testEnv.startRpc();
	for (const round of [1, 2]) {
		api.intercept = () => createHttpError(529, "Overloaded");
		omp.prompt(TASK);
		await waitUntil(() => getTitles(api.pushes).filter(title => title === "omp is waiting").length === round);
		api.intercept = () => {};
		await waitUntil(() => getTitles(api.pushes).filter(title => title === "omp resumed").length === round);
		await omp.waitForIdle();
	}
});

scenario("a run that omp stops at a cap on cost has failed, not finished", async (testEnv, api) => {
	api.reply = () =>
		anthropic.createResponse([{ tool: "write", input: { path: "a.txt", content: "a" } }], { tokens: 100_000 });
	await testEnv.startPrintMode("--max-cost", "0.01", TASK).done;
	expect((await testEnv.runCli("log")).stdout).toContain("omp stopped the run before the agent had finished");
	expect(getTitles(api.pushes)).toEqual(["omp needs you"]);
});

scenario(
	"a switch from a capped Opus to Sonnet resumes, and does not say that the cap is over",
	{ model: "anthropic/claude-opus-4-5" },
	async (testEnv, api) => {
		const { omp } = await testEnv.startBlockedSession(60 * HOUR, { window: "opus" });
		await omp.call({ type: "set_model", provider: "anthropic", modelId: "claude-sonnet-4-5" });
		await omp.waitForToast(/Resumed with claude-sonnet-4-5/);
		await waitUntil(() => getTitles(api.pushes).includes("omp finished"));
		expect(api.succeeded.map(request => request.model)).toEqual([expect.stringContaining("sonnet")]);
		expect(api.pushes[1].body).not.toContain("Opus");
		await expectNoRequests(testEnv);
	},
);
