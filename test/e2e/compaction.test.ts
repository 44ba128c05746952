// A resume gets the compaction that omp gives to a user's message once the prompt cache has expired.

import { join } from "node:path";
import { expect } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../time";
import { expectNoRequests } from "../support/assertions";
import { countMessages, createOverloadError, failAttempts } from "../support/attempts";
import { startEditor } from "../support/editor";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";
import { anthropic, createUtilizationHeaders } from "../support/wire";

const FILE_COUNT = 16;
const ROW_COUNT = 250;
const FILE_ROW = "invoice 1234 was issued to customer 5678 and paid in full";
/** The characters that the files add to a request that is not compacted. */
const CONTEXT_LENGTH = FILE_COUNT * ROW_COUNT * FILE_ROW.length;

/** omp keeps tool results that the model has not seen, so this step follows the reads. */
const LAST_STEP = { tool: "write", input: { path: "last-step.txt", content: "one" } };

const compaction = { idleThresholdTokens: 40_000, spotlightTargetTokens: 10_000 };
const largeContext = { config: { compaction } };
const withOmpWait = { ...largeContext, retry: { waitForUsageReset: true } };

/**
 * Logs the thread of each compaction to ~/compactions, and blocks the compaction while ~/hold-compaction is not empty.
 * It also loads the test clock on worker threads, where the cache would otherwise never expire.
 */
const COMPACTION_PROBE = `import { appendFileSync } from "node:fs";
if (!Bun.isMainThread && !globalThis.hasTestClock) {
	globalThis.hasTestClock = true;
	await import(${JSON.stringify(join(import.meta.dirname, "../support/clock.ts"))});
}
export default pi => pi.on("auto_compaction_start", async () => {
	appendFileSync(process.env.HOME + "/compactions", Bun.isMainThread ? "main\\n" : "worker\\n");
	while (Bun.file(process.env.HOME + "/hold-compaction").size > 0) await Bun.sleep(50);
});`;

const hasToolResult = request => request.body.includes('"tool_result"');
const isAfterLastStep = request => request.body.includes(LAST_STEP.input.path);
const listCompactions = testEnv => testEnv.read("compactions").split("\n").filter(Boolean);
const listResumes = api => api.succeeded.filter(isAfterLastStep);

/** Makes each agent read every file, take `LAST_STEP` with a response that has `headers`, and then finish. */
function stageLargeContext(testEnv, headers = {}) {
	testEnv.write(".omp/agent/extensions/compaction-probe.ts", COMPACTION_PROBE);
	const toolCalls = Array.from({ length: FILE_COUNT }, (_, index) => {
		const path = testEnv.write(`project/${index}.txt`, `${FILE_ROW}\n`.repeat(ROW_COUNT));
		return { tool: "read", input: { path: `${path}:1-${ROW_COUNT}` } };
	});
	testEnv.api.reply = request => {
		if (isAfterLastStep(request)) return ["DONE"];
		return hasToolResult(request)
			? anthropic.createResponse([LAST_STEP], { headers, tokens: Math.round(request.body.length / 4) })
			: toolCalls;
	};
}

/** Rejects each request after `LAST_STEP` until the returned reset time. */
function stageLimit(testEnv, durationMs = 3 * HOUR) {
	const { api } = testEnv;
	stageLargeContext(testEnv);
	const resetAt = api.limit(durationMs, { rejectsRequests: false });
	api.intercept = request =>
		isAfterLastStep(request) && request.at < resetAt ? anthropic.createLimitResponse(resetAt - request.at) : undefined;
	return resetAt;
}

async function startTask(testEnv, toastPattern = /limit reached/) {
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await omp.waitForToast(toastPattern);
	return omp;
}

async function expectCompactedResume(api) {
	const resume = await waitUntil(() => listResumes(api)[0]);
	expect(resume.body.length - api.succeeded[0].body.length).toBeLessThan(CONTEXT_LENGTH / 3);
	expect(api.succeeded[1].body.length - api.succeeded[0].body.length).toBeGreaterThan(CONTEXT_LENGTH);
	return resume;
}

scenario(
	"a slow compaction precedes one resume, which is not counted as the user's message",
	{ ...largeContext, settings: { MAX_RESUMES: 1 } },
	async (testEnv, api) => {
		const resetAt = stageLimit(testEnv);
		const omp = await startTask(testEnv, /limit reached.*omp can compact it/);
		await omp.waitForCountdown();
		expect(listCompactions(testEnv)).toEqual([]);

		api.reply = () => {
			api.limit(HOUR);
			return [{ tool: "write", input: { path: "step.txt", content: "one" } }];
		};
		testEnv.write("hold-compaction", "1");
		testEnv.advanceClockTo(resetAt + 2 * SECOND);
		await waitUntil(() => listCompactions(testEnv).length > 0);
		testEnv.advanceClock(MINUTE);
		await waitForTicks();
		expect(omp.widget).not.toMatch(/retrying/);
		testEnv.write("hold-compaction", "");

		expect(countMessages(await expectCompactedResume(api), "continue")).toBe(1);
		await omp.waitForToast(/maxResumes/);
		expect(await omp.command("log")).not.toContain("did not start");
		// Copilot bills by the attribution of the last message that the model receives.
		const { messages } = await omp.call({ type: "get_messages" });
		const userMessages = messages.filter(message => message.attribution === "user" && !message.excludeFromContext);
		expect(userMessages.map(message => message.content.at(-1).text)).toEqual([TASK]);
	},
);

scenario(
	"a warm cache is not compacted, and a later attempt is once it expires",
	largeContext,
	async (testEnv, api) => {
		stageLargeContext(testEnv);
		api.intercept = request => (isAfterLastStep(request) ? createOverloadError() : undefined);
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await omp.waitForCountdown();
		await failAttempts(testEnv, omp, 1, MINUTE);
		expect(api.rejected.at(-1).body.length).toBeGreaterThan(CONTEXT_LENGTH);
		expect(listCompactions(testEnv)).toEqual([]);

		api.intercept = () => undefined;
		testEnv.advanceClock(2 * HOUR);
		expect(countMessages(await expectCompactedResume(api), "continue")).toBe(1);
	},
);

scenario(
	"with compaction.idleEnabled off, the resume sends the whole context",
	{ config: { compaction: { ...compaction, idleEnabled: false } } },
	async (testEnv, api) => {
		const resetAt = stageLimit(testEnv);
		await startTask(testEnv);
		testEnv.advanceClockTo(resetAt + 2 * SECOND);
		expect((await waitUntil(() => listResumes(api)[0])).body.length).toBeGreaterThan(CONTEXT_LENGTH);
	},
);

scenario(
	"a wait restored after a restart is compacted, except for the user's prompt",
	largeContext,
	async (testEnv, api) => {
		const resetAt = stageLimit(testEnv);
		const pastedText = "a pasted line of the schema, ".repeat(2000);
		const omp = await testEnv.startRpc();
		omp.prompt(`${TASK}\n\`\`\`\n${pastedText}\n\`\`\``);
		await omp.waitForCountdown();
		const { sessionFile } = await omp.call({ type: "get_state" });
		await omp.kill();
		testEnv.advanceClockTo(resetAt + 2 * SECOND);
		const restarted = await testEnv.startRpc("--resume", sessionFile, "--auto-resume-overdue");
		const resume = await expectCompactedResume(api);
		expect(countMessages(resume, "continue")).toBe(1);
		expect(resume.body.includes(pastedText)).toBe(true);
		await restarted.waitForToast(/Resumed after/);
		await restarted.waitForIdle();
		expect(listResumes(api)).toHaveLength(1);
	},
);

scenario(
	"a request held by a pause is compacted, and the run finishes",
	{ ...largeContext, settings: { PAUSE_AT_PERCENT: 90 } },
	async (testEnv, api) => {
		const resetAt = api.now() + 3 * HOUR;
		stageLargeContext(testEnv, createUtilizationHeaders(0.95, resetAt));
		await startTask(testEnv, /pause reached/);
		testEnv.advanceClockTo(resetAt + 2 * SECOND);
		expect(countMessages(await expectCompactedResume(api), "continue")).toBe(0);
		await waitUntil(() => api.pushes.at(-1)?.headers.title === "omp finished");
		expect(listCompactions(testEnv)).toHaveLength(1);
	},
);

scenario("omp's own retry is compacted, also in omp -p", withOmpWait, async (testEnv, api) => {
	const resetAt = stageLimit(testEnv);
	const omp = testEnv.startPrintMode(TASK);
	await waitUntil(() => omp.stderr.includes("omp is waiting for it"));
	testEnv.advanceClockTo(resetAt + 2 * SECOND);
	await expectCompactedResume(api);
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
});

scenario("omp -p is compacted at its gate", largeContext, async (testEnv, api) => {
	const resetAt = stageLimit(testEnv);
	const omp = testEnv.startPrintMode(TASK);
	await waitUntil(() => omp.stderr.includes("Resuming at"));
	testEnv.advanceClockTo(resetAt + 2 * SECOND);
	expect(countMessages(await expectCompactedResume(api), "continue")).toBe(1);
	expect(await omp.done).toMatchObject({ code: 0, stdout: "DONE\n" });
});

scenario("an ACP prompt is compacted within its turn", largeContext, async (testEnv, api) => {
	const resetAt = stageLimit(testEnv);
	const session = await (await startEditor(testEnv))();
	const turn = session.prompt(TASK);
	await waitUntil(() => session.shown().includes("Resuming at"));
	testEnv.advanceClockTo(resetAt + 2 * SECOND);
	await expectCompactedResume(api);
	expect(await turn).toMatchObject({ stopReason: "end_turn" });
	expect(session.shown()).toContain("DONE");
});

scenario("subagents are compacted, on worker threads too", largeContext, async (testEnv, api) => {
	const subagentCount = 10;
	const resetAt = stageLimit(testEnv);
	testEnv.write(".omp/agent/agents/reader.md", "---\nname: reader\ndescription: Reads\nblocking: true\n---\nRead.\n");
	const tasks = Array.from({ length: subagentCount }, (_, index) => ({
		agent: "reader",
		task: `Read batch ${index}.`,
		solutionSpace: "narrow",
	}));
	const isFromParent = request => request.body.includes(TASK);
	const replyToSubagent = api.reply;
	api.reply = request => {
		if (!isFromParent(request)) return replyToSubagent(request);
		return hasToolResult(request) ? ["Finished"] : [{ tool: "task", input: { context: "none", tasks } }];
	};
	// A success of one subagent would make the waiting ones try early, so no rejection precedes the last success.
	const rejectUntilReset = api.intercept;
	api.intercept = async request => {
		if (isAfterLastStep(request)) await waitUntil(() => api.succeeded.length > 2 * subagentCount);
		return rejectUntilReset(request);
	};
	const omp = await startTask(testEnv);
	await waitUntil(() => omp.widget?.includes(`${subagentCount} subagents resuming in`));
	await waitForTicks();
	testEnv.advanceClockTo(resetAt + 2 * SECOND);

	const parentRequest = await waitUntil(() => api.succeeded.filter(isFromParent).find(hasToolResult));
	expect(parentRequest.body.match(/DONE/g).length).toBeGreaterThanOrEqual(subagentCount);
	const resumes = listResumes(api).filter(request => !isFromParent(request));
	expect(resumes).toHaveLength(subagentCount);
	for (const { body } of resumes) expect(body.length).toBeLessThan(api.rejected[0].body.length - CONTEXT_LENGTH / 2);
	expect(new Set(listCompactions(testEnv))).toEqual(new Set(["main", "worker"]));
});

/** Ends the limit, and runs `cancel` while the compaction is in progress. */
async function cancelDuringCompaction(testEnv, resetAt, cancel) {
	testEnv.write("hold-compaction", "1");
	testEnv.advanceClockTo(resetAt + 2 * SECOND);
	await waitUntil(() => listCompactions(testEnv).length > 0);
	await cancel();
	testEnv.write("hold-compaction", "");
}

for (const [name, options, frame] of [
	["a cancel", largeContext, { type: "prompt", message: "/auto-resume cancel" }],
	["an abort of omp's own retry", withOmpWait, { type: "abort" }],
]) {
	scenario(`after ${name} during the compaction, no resume follows`, options, async (testEnv, api) => {
		const resetAt = stageLimit(testEnv);
		const omp = await startTask(testEnv);
		await cancelDuringCompaction(testEnv, resetAt, async () => {
			omp.send(frame);
			await omp.waitForToast(/Wait ended/);
		});
		await omp.waitForIdle();
		await expectNoRequests(testEnv);
		expect(listResumes(api)).toEqual([]);
	});
}

scenario(
	"after Esc during the compaction, no resume follows",
	{ ...largeContext, needs: [TMUX] },
	async (testEnv, api) => {
		const resetAt = stageLimit(testEnv);
		const terminal = await testEnv.startTui();
		await terminal.submit(TASK);
		await terminal.waitForText(/resuming in/);
		await cancelDuringCompaction(testEnv, resetAt, async () => {
			terminal.press("Escape");
			// omp shows nothing until the blocked compaction sees its abort.
			await waitForTicks();
		});
		await terminal.waitForText(/Wait ended/);
		await expectNoRequests(testEnv);
		expect(listResumes(api)).toEqual([]);
	},
);
