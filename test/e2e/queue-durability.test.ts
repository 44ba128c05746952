// An accepted prompt is stored once, and runs once and whole across a crash or a stop.

import { statSync } from "node:fs";
import { expect } from "vitest";
import { HOUR } from "../../time";
import { createOverloadError, failAttempts, startFailedSession } from "../support/attempts";
import { startDashboard } from "../support/dashboard";
import { TASK } from "../support/environment";
import { configureRepositories, createHangingReply, waitForStates } from "../support/launching";
import { getPromptsByRequest, installCrashHook, queuePrompt, RESUME_OVERDUE } from "../support/queue";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";

const [ONE, TWO, THREE] = ["Prompt ONE", "Prompt TWO", "Prompt THREE"];

async function waitForPrompt(api, text) {
	await waitUntil(() => api.succeeded.some(({ body }) => body.includes(text)));
	await waitForTicks();
}

scenario("a kill just as a prompt leaves the queue loses no prompt", async (testEnv, api) => {
	installCrashHook(testEnv, "before_agent_start", `event.prompt === "${ONE}"`);
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	const { sessionFile } = await omp.call({ type: "get_state" });
	for (const text of [ONE, TWO]) await queuePrompt(testEnv, text);
	testEnv.advanceClockTo(reset);
	await omp.process.exited;
	await testEnv.startRpc("--resume", sessionFile, RESUME_OVERDUE);
	await waitForPrompt(api, TWO);
	expect(getPromptsByRequest(api, [ONE, TWO])).toEqual([[], [ONE], [ONE, TWO]]);
});

scenario(
	"after a kill just after the resumed turn's response, up runs the queue",
	{ needs: [TMUX] },
	async (testEnv, api) => {
		installCrashHook(testEnv, "turn_end", 'event.message.stopReason === "stop"');
		const reset = api.limit(HOUR);
		testEnv.startTerminal([...testEnv.omp, TASK]);
		await waitForStates(testEnv, "project waiting");
		await queuePrompt(testEnv, ONE);
		testEnv.advanceClockTo(reset);
		await waitForStates(testEnv, "project stopped");
		expect(await testEnv.runCli("up")).toMatchObject({ code: 0 });
		await waitForPrompt(api, ONE);
		expect(getPromptsByRequest(api, [ONE])).toEqual([[], [ONE]]);
	},
);

scenario(
	"a 550,000-character prompt is stored once, and is whole after a restart",
	{ config: { compaction: { enabled: false } } },
	async (testEnv, api) => {
		// One argument can have 128 kB at most. The command joins its arguments with a space.
		const words = Array.from({ length: 11 }, (_, index) => `${index}-`.padEnd(50_000, "abc,"));
		const longPrompt = words.join(" ");
		api.intercept = createOverloadError;
		const omp = await startFailedSession(testEnv);
		const { sessionFile } = await omp.call({ type: "get_state" });
		await queuePrompt(testEnv, ...words);
		await queuePrompt(testEnv, TWO);
		await failAttempts(testEnv, omp, 2);
		const { size } = statSync(sessionFile);
		await omp.kill();
		api.intercept = () => {};
		testEnv.advanceClock(HOUR);
		await testEnv.startRpc("--resume", sessionFile, RESUME_OVERDUE);
		await waitForPrompt(api, TWO);
		expect({
			containsPrompt: api.succeeded.map(({ body }) => body.includes(longPrompt)),
			storedCopies: Math.round(size / longPrompt.length),
		}).toEqual({ containsPrompt: [false, true, true], storedCopies: 1 });
	},
);

/** Sends `ONE` while the agent's second request is in flight. Later requests get a normal response. */
async function sendToWorkingSession(testEnv, api) {
	await waitUntil(() => api.requests.length === 2);
	expect(await testEnv.runCli("send", "project", ONE)).toMatchObject({ code: 0, stderr: "" });
	api.reply = () => ["DONE"];
}

scenario("a message sent to a working session survives a crash", async (testEnv, api) => {
	api.reply = createHangingReply("true");
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await sendToWorkingSession(testEnv, api);
	const { sessionFile } = await omp.call({ type: "get_state" });
	await omp.kill();
	const reopened = await testEnv.startRpc("--resume", sessionFile, RESUME_OVERDUE);
	await waitUntil(() => reopened.widget?.includes(ONE));
	testEnv.advanceClock(HOUR);
	await waitForPrompt(api, ONE);
	expect(getPromptsByRequest(api, [ONE]).at(-1)).toEqual([ONE]);
});

scenario(
	"a message sent to a working session survives Stop, and runs on resume",
	{ needs: [TMUX] },
	async (testEnv, api) => {
		configureRepositories(testEnv, [{ path: "project", prompt: TASK }]);
		api.reply = createHangingReply("true");
		await testEnv.runCli("up");
		await sendToWorkingSession(testEnv, api);
		const { call } = await startDashboard(testEnv);
		const [{ id }] = await testEnv.listSessions();
		expect((await call(`/api/sessions/${id}/stop`, { method: "POST" })).status).toBe(200);
		expect(await testEnv.runCli("up")).toMatchObject({ code: 0 });
		await waitForTicks();
		expect(api.requests).toHaveLength(2);
		expect(await testEnv.runCli("resume", "project")).toMatchObject({ code: 0 });
		await waitForPrompt(api, ONE);
		expect(getPromptsByRequest(api, [ONE]).at(-1)).toEqual([ONE]);
	},
);

const SECRET = "correct-horse-battery";
const withSecret = { config: { secrets: { enabled: true } }, env: { DEPLOY_TOKEN: SECRET } };

scenario("log shows the start and the outcome of each run in a queue", withSecret, async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	// omp masks the secret and completes the model mention, so these messages differ from their prompts.
	const prompts = [`${ONE} with ${SECRET} set`, `${TWO} with ^anthropic/claude-opus-4-5:hi`, THREE];
	for (const text of prompts) await queuePrompt(testEnv, text);
	api.reply = () => [`Result ${api.succeeded.length}`];
	testEnv.advanceClockTo(reset);
	await waitForPrompt(api, THREE);
	const { stdout } = await testEnv.runCli("log");
	const { messages } = await omp.call({ type: "get_messages" });
	expect(prompts.map(text => JSON.stringify(messages).includes(`"${text}"`))).toEqual([false, false, true]);
	expect(stdout).not.toContain("not sent");
	const events = stdout.split("\n").flatMap(line => line.match(/(?<=Started.*)Prompt \w+|Finished: Result \d/) ?? []);
	expect(events).toEqual([
		"Finished: Result 0",
		...[ONE, TWO, THREE].flatMap((text, index) => [text, `Finished: Result ${index + 1}`]),
	]);
});
