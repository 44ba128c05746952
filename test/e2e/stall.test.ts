// Runs that produce no output, or only failing tool calls.

import { expect } from "vitest";
import { HOUR } from "../../time";
import { TASK } from "../support/environment";
import { createBashCall, createPendingResponse } from "../support/launching";
import { scenario } from "../support/scenario";
import { waitUntil } from "../support/wait";

const STALL_AFTER_3_SECONDS = { settings: { STALL_MINUTES: 0.05, IDLE_SECONDS: 0 } };

/** Makes the model return each of `replies` in turn, and then "DONE". */
function queueReplies(api, ...replies) {
	api.reply = () => replies.shift() ?? ["DONE"];
}

scenario(
	"a silent tool call and a silent response are each announced once, and are left running",
	STALL_AFTER_3_SECONDS,
	async (testEnv, api) => {
		const responseReleased = Promise.withResolvers();
		const command = 'until [ -e "$HOME/go" ]; do sleep 0.2; done';
		queueReplies(api, [createBashCall(command)], createPendingResponse(responseReleased.promise));
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await waitUntil(() => api.pushes.some(({ body }) => body.includes("a tool call")));
		const [stalled] = await testEnv.listSessions();
		expect(stalled.state).toBe("working");
		expect(Date.parse(stalled.stalledSince)).toBeLessThanOrEqual(api.now() - 3000);
		expect((await testEnv.runCli("status")).stdout).toMatch(
			/^1 needs you.*stalled.*a tool call has produced no output: bash \(until \[/s,
		);

		testEnv.write("go", "");
		await waitUntil(() => api.pushes.at(-1).body.includes("the model"));
		responseReleased.resolve();
		await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "finished");
		expect((await testEnv.listSessions())[0].stalledSince).toBeNull();
		// On a slow machine, the first response can stall too.
		expect(api.pushes.slice(-2).map(({ headers, body }) => [headers.priority, body])).toEqual([
			["high", "Stalled: for 0.05 minutes, a tool call has produced no output."],
			["high", "Stalled: for 0.05 minutes, the model has produced no output."],
		]);
	},
);

scenario("a hung subagent is announced", STALL_AFTER_3_SECONDS, async (testEnv, api) => {
	testEnv.write(
		".omp/agent/agents/counter.md",
		"---\nname: counter\ndescription: Counts\nblocking: true\n---\nCount.\n",
	);
	const tasks = [{ agent: "counter", task: "Count the rows", solutionSpace: "narrow" }];
	queueReplies(api, [{ tool: "task", input: { context: "none", tasks } }], [createBashCall("sleep 600")]);
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await omp.waitForToast(/A subagent has stalled: .* a tool call has produced no output: bash \(sleep 600\)/);
});

scenario("tool calls that all fail are announced, until one succeeds", STALL_AFTER_3_SECONDS, async (testEnv, api) => {
	let callCount = 0;
	api.reply = () => [createBashCall(`echo attempt ${callCount++}; sleep 0.3; exit 1`)];
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await waitUntil(() => api.pushes.some(({ body }) => body.includes("every tool call has failed")));
	queueReplies(api, [createBashCall("true")]);
	await waitUntil(async () => (await testEnv.listSessions())[0].outcome?.kind === "finished");
	expect((await testEnv.runCli("log")).stdout).toMatch(/every tool call has failed: bash.*progressed again/s);
});

scenario(
	"a command that keeps printing, and a suspend, are no stall",
	{ settings: { STALL_MINUTES: 0.25, IDLE_SECONDS: 0 } },
	async (testEnv, api) => {
		const command = 'for n in $(seq 60); do echo "row $n"; echo $n > "$HOME/rows"; sleep 0.3; done';
		queueReplies(api, [createBashCall(command)]);
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await waitUntil(() => testEnv.read("rows"));
		testEnv.advanceClock(5 * HOUR);
		await waitUntil(() => api.succeeded.length === 2);
		expect(omp.toasts.filter(text => text.includes("a tool call"))).toEqual([]);
	},
);
