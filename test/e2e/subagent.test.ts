import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import { expectNoRequests, expectPushTitles, WAITING_RESUMED_FINISHED } from "../support/assertions";
import { getTitles } from "../support/attempts";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";
import { anthropic, createHttpError } from "../support/wire";

const isFromParent = request => request.body.includes(TASK);
const createTaskCall = (agent, tasks) => ({
	tool: "task",
	input: { context: "none", tasks: tasks.map(task => ({ agent, task, solutionSpace: "narrow" })) },
});

function defineAgent(testEnv, name, fields) {
	testEnv.write(`.omp/agent/agents/${name}.md`, `---\nname: ${name}\ndescription: Counts\n${fields}\n---\nCount.\n`);
}

/** Makes the parent delegate, and starts a limit before its subagents' first requests. */
function stageDelegation(testEnv, { count = 1, blocking = true, call, ...limit } = {}) {
	const { api } = testEnv;
	defineAgent(testEnv, "counter", `blocking: ${blocking}`);
	const tables = Array.from({ length: count }, (_, n) => `table-${n}.`);
	const hasRows = table =>
		api.succeeded.some(request => isFromParent(request) && request.body.includes(`812 in ${table}`));
	const delegation = { resetAt: 0, isDelivered: () => tables.every(hasRows) };
	api.reply = request => {
		if (delegation.resetAt)
			return [isFromParent(request) ? "DONE" : `812 in ${request.body.match(/rows of (table-\d+\.)/)?.[1]}`];
		delegation.resetAt = api.limit(3 * HOUR, limit);
		return [
			call ??
				createTaskCall(
					"counter",
					tables.map(table => `Count the rows of ${table}`),
				),
		];
	};
	return delegation;
}

async function startTask(testEnv, widgetPattern = /subagent resuming in/) {
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await waitUntil(() => widgetPattern.test(omp.widget));
	return omp;
}

scenario("blocking subagents resume after a late reset, under one wait and one set of pushes", async (testEnv, api) => {
	const delegation = stageDelegation(testEnv, { count: 2, lateMs: 10 * MINUTE });
	const omp = await startTask(testEnv, /2 subagents resuming in/);
	await waitUntil(() => api.rejected.length === 2);
	// The widget counts a subagent that is still confirming, and advancing the clock would remove the limit from its report.
	await waitForTicks();
	testEnv.advanceClockTo(delegation.resetAt);
	await waitUntil(() => api.rejected.length >= 4);
	await waitUntil(() => {
		testEnv.advanceClock(api.now() < delegation.resetAt + 15 * MINUTE ? MINUTE : 1000);
		return delegation.isDelivered();
	});
	expect(api.succeeded.filter(request => !isFromParent(request))).toHaveLength(2);
	expect(api.succeeded[1].body).toContain("Count the rows");
	await expectPushTitles(api, WAITING_RESUMED_FINISHED);
	expect(omp.widget).toBeUndefined();
});

scenario("a background subagent's result reaches a parent that was blocked too, through a /reload", async testEnv => {
	const delegation = stageDelegation(testEnv, { blocking: false });
	const omp = await startTask(testEnv, /resuming in/);
	await omp.waitForToast(/Subagent.*limit reached/);
	await omp.waitForIdle();
	await omp.call({ type: "prompt", message: "/reload" });
	await waitForTicks();
	testEnv.advanceClockTo(delegation.resetAt);
	await waitUntil(delegation.isDelivered);
});

scenario("a subagent whose response is interrupted resumes after an early reset", async (testEnv, api) => {
	const delegation = stageDelegation(testEnv);
	api.intercept = request =>
		isFromParent(request) ? undefined : anthropic.createResponse(["Counting"], { streamError: true });
	await startTask(testEnv);
	api.intercept = () => {};
	api.lift();
	testEnv.advanceClock(6 * MINUTE);
	await waitUntil(delegation.isDelivered);
});

scenario("a subagent of omp -p finishes", async testEnv => {
	const delegation = stageDelegation(testEnv);
	const omp = testEnv.startPrintMode(TASK);
	await waitUntil(() => /Subagent.*Resuming at/.test(omp.stderr));
	testEnv.advanceClockTo(delegation.resetAt);
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
	expect(delegation.isDelivered()).toBe(true);
});

for (const [name, frame] of [
	["/auto-resume cancel", { type: "prompt", message: "/auto-resume cancel" }],
	["an abort", { type: "abort" }],
]) {
	scenario(`${name} ends a subagent's wait, and the parent starts no other`, async testEnv => {
		stageDelegation(testEnv);
		const omp = await startTask(testEnv);
		omp.send(frame);
		await waitUntil(() => !omp.widget);
		await omp.waitForIdle();
		await expectNoRequests(testEnv);
	});
}

/** Only the subagent's model is capped, so the provider would accept its parent's requests. */
function delegateToOpus(testEnv, { blocking = false } = {}) {
	const delegation = stageDelegation(testEnv, { window: "opus" });
	defineAgent(testEnv, "counter", `model: anthropic/claude-opus-4-5\nblocking: ${blocking}`);
	return delegation;
}

async function restartOmp(testEnv, omp, signal) {
	const { sessionId } = await omp.call({ type: "get_state" });
	await omp.kill(signal);
	return testEnv.startRpc("--resume", sessionId);
}

for (const [kind, blocking] of Object.entries({ blocking: true, background: false })) {
	scenario(`a cancel of a ${kind} subagent's wait does not start a turn of its parent`, async (testEnv, api) => {
		delegateToOpus(testEnv, { blocking });
		const omp = await startTask(testEnv);
		if (!blocking) await waitUntil(() => omp.frames.some(frame => frame.type === "agent_end"));
		const before = api.requests.length;
		expect(await testEnv.runCli("cancel", "--all")).toMatchObject({
			code: 0,
			stdout: expect.stringContaining("Cancelled."),
		});
		await waitForTicks();
		expect(api.requests).toHaveLength(before);
		expect(await testEnv.listSessions()).toMatchObject([{ state: "idle", outcome: { kind: "cancelled" } }]);
		omp.prompt("Something else");
		await waitUntil(() => api.succeeded.some(request => request.body.includes("Something else")));
	});
}

scenario("a subagent's wait survives a restart in the middle of its parent's next step", async (testEnv, api) => {
	delegateToOpus(testEnv);
	const subagentWaiting = Promise.withResolvers();
	const step = { tool: "bash", input: { command: 'echo begun > "$HOME/step"; sleep 600', timeout: 0 } };
	api.intercept = request =>
		isFromParent(request) && api.succeeded.length > 0 ? subagentWaiting.promise.then(() => [step]) : undefined;
	const omp = await startTask(testEnv);
	subagentWaiting.resolve();
	await waitUntil(() => testEnv.read("step"));
	const restarted = await restartOmp(testEnv, omp);
	await restarted.waitForCountdown();
	expect(restarted.widget).toContain("Opus");
	api.intercept = () => {};
	testEnv.advanceClock(4 * HOUR);
	await waitUntil(() =>
		api.succeeded.some(({ body }) => /stopped these subagents before they finished: \w+/.test(body)),
	);
});

for (const signal of ["SIGKILL", "SIGTERM"]) {
	scenario(`after ${signal}, a subagent's wait passes to the parent`, async testEnv => {
		const delegation = stageDelegation(testEnv);
		const restarted = await restartOmp(testEnv, await startTask(testEnv), signal);
		await restarted.waitForCountdown();
		testEnv.advanceClockTo(delegation.resetAt);
		await restarted.waitForToast(/Resumed after/);
	});
}

scenario(
	"a subagent's wait does not hide its parent's failure, and survives the parent's response and a restart",
	{ settings: { IDLE_SECONDS: 1 } },
	async (testEnv, api) => {
		delegateToOpus(testEnv);
		const subagentWaiting = Promise.withResolvers();
		api.intercept = request =>
			isFromParent(request) && api.succeeded.length > 0
				? subagentWaiting.promise.then(() => createHttpError(400, "messages.1: unexpected role"))
				: undefined;
		const omp = await startTask(testEnv);
		subagentWaiting.resolve();
		await waitUntil(() => getTitles(api.pushes).includes("omp needs you"));
		expect(await testEnv.listSessions()).toMatchObject([
			{ state: "waiting", outcome: { kind: "failed", text: expect.stringContaining("unexpected role") } },
		]);

		api.intercept = () => {};
		omp.prompt("Try that again");
		await waitUntil(() => api.succeeded.length === 2);
		await waitUntil(async () => (await testEnv.listSessions())[0].outcome === null);
		await waitForTicks();
		const restarted = await restartOmp(testEnv, omp);
		await restarted.waitForCountdown();
		expect(restarted.widget).toContain("Opus");
		testEnv.advanceClock(3 * HOUR);
		await restarted.waitForToast(/Resumed with claude-sonnet/);
	},
);

scenario("twelve subagents, some on worker threads, all finish, with one toast for all", async testEnv => {
	const delegation = stageDelegation(testEnv, { count: 12 });
	const omp = await startTask(testEnv, /12 subagents resuming in/);
	expect(omp.toasts.filter(text => text.includes("limit reached"))).toHaveLength(1);
	testEnv.advanceClockTo(delegation.resetAt);
	await waitUntil(delegation.isDelivered);
});

scenario("a subagent of a subagent resumes after the limit", async (testEnv, api) => {
	defineAgent(testEnv, "lead", "blocking: true\nspawns: counter");
	const delegation = stageDelegation(testEnv);
	const delegateToCounter = api.reply;
	api.reply = request => {
		if (api.succeeded.length === 0) return [createTaskCall("lead", ["Lead the count"])];
		const isLeadDone = !isFromParent(request) && request.body.includes("812 in");
		return isLeadDone ? ["812 in table-0."] : delegateToCounter(request);
	};
	await startTask(testEnv);
	testEnv.advanceClockTo(delegation.resetAt);
	await waitUntil(delegation.isDelivered);
});

scenario("a workpool's agent resumes after the limit", async (testEnv, api) => {
	const code = 'const pool = await workpool("counter"); await pool.push("Count the rows of table-0.");';
	const delegation = stageDelegation(testEnv, { call: { tool: "eval", input: { language: "js", code } } });
	const omp = await startTask(testEnv, /resuming in/);
	await omp.waitForToast(/Subagent.*limit reached/);
	testEnv.advanceClockTo(delegation.resetAt);
	await waitUntil(() => api.succeeded.some(request => !isFromParent(request) && request.body.includes("table-0.")));
});

scenario(
	"an early reset wakes a subagent that omp's own wait holds",
	{ retry: { waitForUsageReset: true } },
	async (testEnv, api) => {
		const delegation = stageDelegation(testEnv);
		await startTask(testEnv, /subagent omp retries/);
		api.lift();
		testEnv.advanceClock(6 * MINUTE);
		await waitUntil(delegation.isDelivered);
	},
);
