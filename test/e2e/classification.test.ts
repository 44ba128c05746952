// Failures whose wording alone would end the work.

import { Database } from "bun:sqlite";
import { join } from "node:path";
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
	failAttempts,
	GATEWAY_SETUP,
	getTitles,
	startFailedSession,
} from "../support/attempts";
import { delegateToSubagents } from "../support/delegate";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";
import {
	anthropic,
	createHttpError,
	createProxyError,
	createSpendLimitError,
	createTruncatedResponse,
} from "../support/wire";

const USER_AWAY = { settings: { IDLE_SECONDS: 0 } };
const createRevokedError = () => createHttpError(401, "This access token was revoked.");
const getOutcome = async testEnv => (await testEnv.listSessions())[0]?.outcome;

/** Replaces the tokens of the stored credential, as a second login to the same account does. */
function renewCredential(testEnv, token) {
	using db = new Database(join(testEnv.agentDir, "agent.db"));
	db.run("PRAGMA busy_timeout = 5000");
	db.run("UPDATE auth_credentials SET data = json_set(data, '$.access', ?, '$.refresh', ?), disabled_cause = NULL", [
		`sk-ant-oat01-${token}`,
		token,
	]);
}

scenario("a billing cap is a limit if a gating window is exhausted", async (testEnv, api) => {
	const resetAt = api.limit(2 * HOUR);
	api.intercept = () => (api.now() < resetAt ? createSpendLimitError() : undefined);
	const omp = await startFailedSession(testEnv);
	expect(omp.widget).toMatch(/Claude 5 Hour limit · resuming in (2h|1h5\dm)/);
	testEnv.advanceClockTo(resetAt);
	await expectSingleResume(api, omp, resetAt);
});

scenario(
	"a billing cap is a limit if it has a retry delay, and otherwise stops the work",
	GATEWAY_SETUP,
	async (testEnv, api) => {
		addGateway(testEnv);
		const createQuotaError = headers => createHttpError(429, "insufficient_quota", headers);
		api.intercept = () => createQuotaError({ "retry-after": "7200" });
		const omp = await startFailedSession(testEnv);
		expect(omp.widget).toMatch(/resuming in (2h|1h5\dm)/);
		api.intercept = () => createQuotaError({});
		// For the first 20 minutes after the reset, the same error counts as a late reset.
		testEnv.advanceClock(2 * HOUR + 21 * MINUTE);
		await omp.waitForToast(/out of credit or at a spending cap/);
		await expectNoRequests(testEnv);
	},
);

scenario("a proxy's 403 is an outage, and the provider's own 403 is not retried", async (testEnv, api) => {
	api.intercept = createProxyError;
	const omp = await startFailedSession(testEnv);
	expect(omp.widget).toContain("anthropic outage");
	api.intercept = () => new Response(null, { status: 403 });
	await failAttempts(testEnv, omp, 2, 3 * MINUTE);
	expect(omp.widget).toContain("anthropic outage");
	api.intercept = () => createHttpError(403, "This model is not available in your region.");
	testEnv.advanceClock(3 * MINUTE);
	await omp.waitForToast(/HTTP 403, which is not retryable.*not available in your region/);
	await expectNoRequests(testEnv);
});

scenario(
	"a daily quota with no stated reset is retried for more than 12 hours",
	GATEWAY_SETUP,
	async (testEnv, api) => {
		addGateway(testEnv);
		api.intercept = () => createHttpError(429, "Too many tokens per day.");
		const omp = await startFailedSession(testEnv);
		await failAttempts(testEnv, omp, 14, HOUR);
		api.intercept = () => {};
		testEnv.advanceClock(HOUR);
		await expectSingleResume(api, omp, 0);
	},
);

scenario(
	"a revoked login fails the run, and its renewal resumes the work after a restart",
	USER_AWAY,
	async (testEnv, api) => {
		api.intercept = ({ login }) => (login === "a" ? createRevokedError() : undefined);
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await expectPushTitles(api, ["omp needs you"]);
		expect(await getOutcome(testEnv)).toMatchObject({ kind: "failed", text: expect.stringContaining("Log in again") });
		const requestCount = api.requests.length;
		testEnv.advanceClock(20 * HOUR);
		await waitForTicks();
		expect(api.pushes).toHaveLength(1);

		const { sessionFile } = await omp.call({ type: "get_state" });
		await omp.kill("SIGKILL");
		const reopened = await testEnv.startRpc("--resume", sessionFile);
		await waitUntil(() => reopened.widget?.includes("once you log in again"));
		await waitForTicks();
		expect(api.requests).toHaveLength(requestCount);
		renewCredential(testEnv, "renewed");
		await expectSingleResume(api, reopened, 0);
		expect(api.succeeded[0].login).toBe("renewed");
	},
);

scenario("omp -p exits with an error on a revoked login", async (testEnv, api) => {
	api.intercept = createRevokedError;
	expect((await testEnv.startPrintMode(TASK).done).code).toBe(1);
	await expectPushTitles(api, ["omp needs you"]);
	expect(api.pushes[0].body).toContain("Log in again with /login, then send a message.");
});

scenario(
	"empty responses get attempts after 2, 10 and 30 minutes, and then the run fails",
	USER_AWAY,
	async (testEnv, api) => {
		api.reply = () => [];
		const omp = await startFailedSession(testEnv);
		for (const minutes of [2, 10, 30]) {
			await waitUntil(() => new RegExp(`empty responses · retrying in (${minutes}|${minutes - 1})m`).test(omp.widget));
			testEnv.advanceClock(minutes * MINUTE);
		}
		await omp.waitForToast(/keeps returning empty responses/);
		await expectPushTitles(api, ["omp is waiting", "omp needs you"]);
		expect(countMessages(api.requests.at(-1), "continue")).toBe(1);
		await expectNoRequests(testEnv);
	},
);

scenario("a wait after empty responses survives a restart", async (testEnv, api) => {
	api.reply = () => {
		api.reply = () => [];
		return [{ tool: "write", input: { path: "a.txt", content: "a" } }];
	};
	const omp = await startFailedSession(testEnv);
	await omp.waitForIdle();
	const { sessionFile } = await omp.call({ type: "get_state" });
	await omp.kill("SIGKILL");
	const reopened = await testEnv.startRpc("--resume", sessionFile);
	await reopened.waitForCountdown();
	api.reply = () => ["DONE"];
	testEnv.advanceClock(2 * MINUTE);
	await reopened.waitForToast(/Resumed after the anthropic empty responses/);
});

scenario(
	"a subagent of omp -p outlasts empty responses, and its truncated response is continued",
	async (testEnv, api) => {
		delegateToSubagents(testEnv, 1, 0, { percent: 5, rejectsRequests: false });
		let getSubagentResponse = () => anthropic.createResponse([]);
		api.intercept = ({ body }) =>
			body.includes("Count the rows") && !body.includes(TASK) ? getSubagentResponse() : undefined;
		const run = testEnv.startPrintMode(TASK);
		await expectPushTitles(api, ["omp is waiting"]);
		getSubagentResponse = () => {
			getSubagentResponse = () => anthropic.createResponse(["812 rows"]);
			return createTruncatedResponse("The count is");
		};
		testEnv.advanceClock(2 * MINUTE);
		expect(await run.done).toMatchObject({ code: 0, stdout: "DONE\n" });
		expect(api.requests.at(-1).body).toContain("812 rows");
	},
);

scenario(
	"a truncated response is continued three times, with no notification, and then the run fails",
	USER_AWAY,
	async (testEnv, api) => {
		api.reply = () => createTruncatedResponse("There are many parts");
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await omp.waitForToast(/still cut off at the output limit/);
		expect(api.requests).toHaveLength(4);
		expect(countMessages(api.requests.at(-1), "continue")).toBe(3);
		await expectPushTitles(api, ["omp needs you"]);
		expect((await getOutcome(testEnv)).kind).toBe("failed");
	},
);

scenario("omp -p prints a truncated response and its continuation", async (testEnv, api) => {
	api.reply = () => (api.succeeded.length > 0 ? ["Second part."] : createTruncatedResponse("First part."));
	expect(await testEnv.startPrintMode(TASK).done).toMatchObject({ code: 0, stdout: "First part.\nSecond part.\n" });
	expect(api.pushes).toEqual([]);
});

scenario(
	"a quota that returns a little every ten minutes is one episode",
	{ ...GATEWAY_SETUP, settings: { MAX_RESUMES: 1 } },
	async (testEnv, api) => {
		addGateway(testEnv);
		const quotaError = () => createHttpError(429, "Usage limit reached.", { "retry-after": "600" });
		api.intercept = quotaError;
		api.reply = () => {
			api.intercept = quotaError;
			return [{ tool: "write", input: { path: "a.txt", content: crypto.randomUUID() } }];
		};
		const omp = await startFailedSession(testEnv);
		for (const successCount of [1, 2, 3]) {
			api.intercept = () => {};
			await failAttempts(testEnv, omp, 1, 11 * MINUTE);
			await waitUntil(() => api.succeeded.length === successCount && / in (9|10)m/.test(omp.widget));
		}
		expect(getTitles(api.pushes)).toEqual(["omp is waiting", "omp resumed"]);
		api.intercept = () => {};
		api.reply = () => ["DONE"];
		testEnv.advanceClock(11 * MINUTE);
		await expectPushTitles(api, WAITING_RESUMED_FINISHED);
	},
);
