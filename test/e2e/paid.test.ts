// With extra usage or credits funded, a full window rejects no request, and later requests are billed.

import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import { expectPushTitles } from "../support/assertions";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";
import {
	anthropic,
	codex,
	createCodexUtilizationHeaders,
	createHttpError,
	createUtilizationHeaders,
} from "../support/wire";

const STEP = { tool: "write", input: { path: "step.txt", content: "one" } };

const OVERAGE_HEADERS = { "anthropic-ratelimit-unified-overage-in-use": "true" };

const CLAUDE = {
	setup: { model: "anthropic/claude-sonnet-4-5" },
	funds: { extra_usage: { is_enabled: true, monthly_limit: 10_000, used_credits: 250 } },
	createBilledResponse: (blocks, reset) =>
		anthropic.createResponse(blocks, { headers: { ...createUtilizationHeaders(1, reset), ...OVERAGE_HEADERS } }),
};

const CODEX = {
	setup: { model: "openai-codex/gpt-6.1-sol" },
	funds: { credits: { has_credits: true, unlimited: false, balance: "500" } },
	createBilledResponse: (blocks, reset) =>
		codex.createResponse(blocks, { headers: createCodexUtilizationHeaders(100, reset) }),
};

/** omp's own default for Codex, which the test environment turns off. */
const WEBSOCKET_SETUP = { ...CODEX.setup, config: { providers: { openaiWebsockets: "auto" } } };

function addFunds(api, { funds }) {
	api.interceptUsage = payload => Response.json({ ...payload, ...funds });
}

/** Fills the 5-hour window, and returns its reset. Until then each response is billed, and `stepCount` are tool calls. */
function startBilling(api, { createBilledResponse }, stepCount) {
	const reset = api.limit(2 * HOUR, { rejectsRequests: false });
	api.reply = ({ at }) => (at >= reset ? ["DONE"] : createBilledResponse([stepCount-- > 0 ? STEP : "DONE"], reset));
	return reset;
}

async function expectSingleBillingNotification(api, omp, pattern, requestCount) {
	await omp.waitForToast(pattern);
	await waitUntil(() => api.succeeded.length === requestCount);
	await waitForTicks();
	expect(omp.toasts.filter(text => /being billed/.test(text))).toHaveLength(1);
	await expectPushTitles(api, ["omp is spending money"]);
}

async function expectPauseAfterFirstRequest(testEnv, omp, reset) {
	const { api } = testEnv;
	await omp.waitForToast(/further requests would be billed\. Resuming at/);
	await waitForTicks();
	expect(api.succeeded).toHaveLength(1);
	testEnv.advanceClockTo(reset);
	await omp.waitForToast(/Resumed after/);
	await waitForTicks();
	expect(api.succeeded.map(({ at }) => at >= reset)).toEqual([false, true]);
}

const WAIT_SETTINGS = { PAID_USAGE: "wait" };

for (const [name, provider] of Object.entries({ Claude: CLAUDE, Codex: CODEX })) {
	const { setup } = provider;

	scenario(`${name}: status warns of billed usage, whose start is notified once`, setup, async (testEnv, api) => {
		addFunds(api, provider);
		const omp = await testEnv.startRpc();
		expect(await omp.command("status")).toMatch(/will be billed to a@example\.test\. Set paidUsage to wait/);
		startBilling(api, provider, 3);
		omp.prompt(TASK);
		await expectSingleBillingNotification(api, omp, /so requests are being billed until/, 4);
	});

	scenario(
		`${name}: with paidUsage at wait, there is no second billed request`,
		{ ...setup, settings: WAIT_SETTINGS },
		async (testEnv, api) => {
			addFunds(api, provider);
			const omp = await testEnv.startRpc();
			expect(await omp.command("status")).toContain("paidUsage");
			const reset = startBilling(api, provider, 9);
			omp.prompt(TASK);
			await expectPauseAfterFirstRequest(testEnv, omp, reset);
		},
	);
}

scenario("the overage header alone is notified once, with no utilization header or report", async (testEnv, api) => {
	api.interceptUsage = () => createHttpError(404, "Not found");
	api.reply = () => anthropic.createResponse([api.succeeded.length < 2 ? STEP : "DONE"], { headers: OVERAGE_HEADERS });
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await expectSingleBillingNotification(api, omp, /billed as extra usage, although no window reads 100%/, 3);
	expect((await testEnv.runCli("status")).stdout).toContain("Extra usage is being billed");
	expect(testEnv.read(`${testEnv.store}/served.json`)).toBe("");
});

scenario(
	"with paidUsage at wait, the overage header alone pauses until the next reset, and now lifts the pause",
	{ settings: WAIT_SETTINGS },
	async (testEnv, api) => {
		const reset = api.limit(2 * HOUR, { percent: 4, rejectsRequests: false });
		const createBilledResponse = block => anthropic.createResponse([block], { headers: OVERAGE_HEADERS });
		api.reply = ({ at }) => (at >= reset ? ["DONE"] : createBilledResponse(STEP));
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await expectPauseAfterFirstRequest(testEnv, omp, reset);

		api.reply = () => createBilledResponse(api.succeeded.length < 5 ? STEP : "DONE");
		omp.prompt(TASK);
		await waitUntil(() => omp.widget?.includes("Claude 5 Hour pause"));
		expect(api.succeeded).toHaveLength(3);
		await omp.command("now");
		await waitUntil(() => api.succeeded.length === 6);
	},
);

scenario(
	"Codex over a WebSocket: near the limit, the usage report reveals billed usage within a minute",
	WEBSOCKET_SETUP,
	async (testEnv, api) => {
		addFunds(api, CODEX);
		api.limit(2 * HOUR, { percent: 95, rejectsRequests: false });
		const omp = await testEnv.startRpc();
		expect(await omp.command("status")).toContain("5 hours: 95% used");
		startBilling(api, CODEX, 3);
		testEnv.advanceClock(MINUTE);
		omp.prompt(TASK);
		await expectSingleBillingNotification(api, omp, /so requests are being billed until/, 4);
		expect(api.requests.map(({ transport }) => transport)).toEqual(Array(4).fill("websocket"));
		expect(testEnv.read(`${testEnv.store}/served.json`)).toBe("");
	},
);

scenario(
	"Codex over a WebSocket: with paidUsage at wait, a full window in the handshake pauses the run",
	{ ...WEBSOCKET_SETUP, settings: WAIT_SETTINGS },
	async (testEnv, api) => {
		addFunds(api, CODEX);
		const reset = Math.ceil((api.now() + 2 * HOUR) / 1000) * 1000;
		api.getHandshakeHeaders = () => (api.now() < reset ? createCodexUtilizationHeaders(100, reset) : {});
		api.reply = ({ at }) => [at < reset ? STEP : "DONE"];
		const omp = await testEnv.startRpc();
		expect(await omp.command("status")).toContain("5 hours: 12% used");
		omp.prompt(TASK);
		await omp.waitForToast(/so requests are being billed until/);
		await expectPauseAfterFirstRequest(testEnv, omp, reset);
		expect(api.requests.map(({ transport }) => transport)).toEqual(["websocket", "websocket"]);
	},
);

scenario("a subagent pauses too, and a repository cannot change paidUsage to notify", async (testEnv, api) => {
	testEnv.write(".omp/plugins/omp-plugins.lock.json", {
		plugins: {},
		settings: { "omp-auto-resume": { paidUsage: "wait" } },
	});
	testEnv.write("project/.omp/plugin-overrides.json", { settings: { "omp-auto-resume": { paidUsage: "notify" } } });
	testEnv.write(
		".omp/agent/agents/counter.md",
		"---\nname: counter\ndescription: Counts\nblocking: true\n---\nCount.\n",
	);
	addFunds(api, CLAUDE);
	let reset = 0;
	api.reply = () => {
		reset = startBilling(api, CLAUDE, 9);
		const tasks = [{ agent: "counter", task: "Count the rows", solutionSpace: "narrow" }];
		return [{ tool: "task", input: { context: "none", tasks } }];
	};
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await omp.waitForToast(/Subagent .*further requests would be billed/);
	await waitForTicks();
	expect(api.succeeded.length).toBeLessThanOrEqual(2);
	testEnv.advanceClockTo(reset);
	await waitUntil(() => api.succeeded.some(({ at, body }) => at >= reset && body.includes(TASK)));
});

scenario("a turn that a background job starts pauses too", { settings: WAIT_SETTINGS }, async (testEnv, api) => {
	addFunds(api, CLAUDE);
	let reset = 0;
	api.reply = () => {
		api.reply = request => {
			reset = startBilling(api, CLAUDE, 0);
			return api.reply(request);
		};
		const command = 'until [ -e "$HOME/go" ]; do sleep 0.2; done; echo built-$((6 * 7))';
		return [{ tool: "bash", input: { command, timeout: 0 } }];
	};
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	// A message during a command moves that command to the background.
	await waitUntil(() => omp.frames.some(frame => frame.type === "tool_execution_start"));
	await omp.call({ type: "steer", message: "Go on meanwhile" });
	await omp.waitForToast(/requests are being billed/);
	await waitUntil(() => omp.frames.some(frame => frame.type === "agent_end"));
	testEnv.write("go", "");
	await omp.waitForToast(/further requests would be billed/);
	await waitForTicks();
	expect(api.succeeded).toHaveLength(2);
	testEnv.advanceClockTo(reset);
	await omp.waitForToast(/Resumed after/);
	expect(api.succeeded[2].body).toContain("built-42");
});

const SHORT_MAX_WAIT_SETUP = { settings: { ...WAIT_SETTINGS, MAX_WAIT_HOURS: 1 } };

scenario("a billing pause longer than maxWaitHours aborts the run", SHORT_MAX_WAIT_SETUP, async (testEnv, api) => {
	addFunds(api, CLAUDE);
	startBilling(api, CLAUDE, 5);
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await omp.waitForToast(/beyond maxWaitHours/);
	await omp.waitForIdle();
	await waitForTicks();
	expect(api.requests).toHaveLength(1);
	expect((await testEnv.listSessions())[0].outcome.kind).toBe("failed");
});
