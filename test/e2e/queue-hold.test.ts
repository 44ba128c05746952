// A queued prompt runs only after the work that it was queued behind.

import { expect } from "vitest";
import { HOUR } from "../../time";
import { TASK } from "../support/environment";
import { expectOnlyUnrelatedRun, getPromptsByRequest, queuePrompt } from "../support/queue";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";
import { anthropic } from "../support/wire";

const DEPLOY = "Then deploy it";

async function expectDroppedInLog(testEnv) {
	expect((await testEnv.runCli("log")).stdout.replace(/\s+/g, " ")).toContain(`not sent: "${DEPLOY}"`);
}

scenario("a prompt behind a run that the cost cap stopped does not follow an unrelated run", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR, {}, ["--max-cost", "0.01"]);
	const { sessionFile } = await omp.call({ type: "get_state" });
	await queuePrompt(testEnv, DEPLOY);
	api.reply = () =>
		anthropic.createResponse([{ tool: "write", input: { path: "a.txt", content: "a" } }], { tokens: 100_000 });
	testEnv.advanceClockTo(reset);
	await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "failed");
	await omp.kill("SIGTERM");
	api.reply = () => ["DONE"];
	await expectOnlyUnrelatedRun(api, await testEnv.startRpc("--resume", sessionFile));
	await expectDroppedInLog(testEnv);
});

scenario("a queued prompt does not run on another branch after /tree", async (testEnv, api) => {
	const omp = await testEnv.startRpc();
	omp.prompt("List the tables");
	await waitUntil(() => api.succeeded.length);
	await omp.waitForIdle();
	const { entries } = await omp.call({ type: "get_entries" });
	const entryId = entries.findLast(({ message }) => message?.role === "assistant").id;
	api.limit(HOUR);
	omp.prompt(TASK);
	await omp.waitForCountdown();
	await queuePrompt(testEnv, DEPLOY);
	await omp.call({ type: "navigate_tree", entryId });
	await waitUntil(() => !omp.widget?.includes("resuming"));
	api.lift();
	await expectOnlyUnrelatedRun(api, omp);
	await expectDroppedInLog(testEnv);
});

scenario("queued prompts stay behind a background subagent that waits", async (testEnv, api) => {
	const agent = "name: counter\ndescription: Counts\nmodel: anthropic/claude-opus-4-5\nblocking: false";
	testEnv.write(".omp/agent/agents/counter.md", `---\n${agent}\n---\nCount.\n`);
	const reset = api.limit(3 * HOUR, { window: "opus" });
	const parentResponse = Promise.withResolvers();
	const tasks = [{ agent: "counter", task: "Count the rows", solutionSpace: "narrow" }];
	api.reply = ({ body }) => {
		if (!body.includes(TASK)) return ["812 rows"];
		return api.succeeded.length === 0 ? [{ tool: "task", input: { context: "none", tasks } }] : parentResponse.promise;
	};
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await waitUntil(() => /subagent resuming in/.test(omp.widget));
	await queuePrompt(testEnv, DEPLOY);
	parentResponse.resolve(["DONE"]);
	await waitUntil(() => omp.frames.some(({ type }) => type === "agent_end"));
	await queuePrompt(testEnv, "And tag it");
	await waitForTicks();
	const getRuns = () => getPromptsByRequest(api, ["812 rows", DEPLOY, "And tag it"]).map(texts => [...new Set(texts)]);
	expect(getRuns().flat()).toEqual([]);
	testEnv.advanceClockTo(reset);
	await waitUntil(() => getRuns().flat().includes("And tag it"));
	expect(getRuns().slice(-3)).toEqual([["812 rows"], ["812 rows", DEPLOY], ["812 rows", DEPLOY, "And tag it"]]);
});

/** Appends another process's message to the session file, after a response and before the end of its run. */
const TAKEOVER_EXTENSION = `import { appendFileSync } from "node:fs";
export default pi => pi.on("session_stop", (_, { sessionManager }) => {
	const message = { role: "user", content: [{ type: "text", text: "From another process" }] };
	const entry = { type: "message", id: "other", parentId: sessionManager.getLeafId(), message };
	appendFileSync(sessionManager.getSessionFile(), JSON.stringify(entry) + "\\n");
});`;

scenario("a queued prompt does not run after another omp has taken the session over", async (testEnv, api) => {
	const extension = testEnv.write("takeover.ts", TAKEOVER_EXTENSION);
	const response = Promise.withResolvers();
	api.reply = () => response.promise;
	const omp = await testEnv.startRpc("-e", extension);
	omp.prompt(TASK);
	await waitUntil(async () => (await testEnv.listSessions())[0]?.state === "working");
	await queuePrompt(testEnv, DEPLOY);
	response.resolve(["DONE"]);
	await waitUntil(() => omp.frames.some(({ type }) => type === "agent_end"));
	await waitForTicks();
	expect(getPromptsByRequest(api, [DEPLOY])).toEqual([[]]);
	await expectDroppedInLog(testEnv);
});
